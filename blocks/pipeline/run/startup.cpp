#include <bifrost/blocks/pipeline/run/startup.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <ranges>

namespace bifrost::detail {

Startup::Startup(const Graph& graph, const std::vector<Group>& groups)
    : graph_(graph), counts_memory_(graph.options.memory_limit > 0 || graph.is_check()) {
  for (const Group& group : std::views::reverse(groups)) {
    std::set<const Node*>& awaited = progress_[group.back()].awaited;
    awaited.insert(group.back());
    for (const Edge& edge : group.front()->inputs) {
      progress_[edge.from].awaited.insert(awaited.begin(), awaited.end());
    }
  }
  if (!counts_memory_) return;
  for (auto& [node, progress] : progress_) {
    for (const Group& group : groups) progress.awaited.insert(group.back());
  }
}

void Startup::reach(const Group& group, Step step, std::unique_lock<std::mutex>& lock) {
  Progress& own = progress_.at(group.back());
  const Waiting waiting(group.back()->outputs.empty() ? WaitFor::input : WaitFor::output);
  own.step = step;
  changed_.notify_all();
  changed_.wait(lock, [&] {
    return cancelled_ || std::ranges::all_of(own.awaited, [&](const Node* other) {
             return progress_.at(other).step >= step;
           });
  });
  if (cancelled_) throw Cancelled();
}

void Startup::await_sizes(const Group& group) {
  std::unique_lock lock(mutex_);
  reach(group, Step::sized, lock);
}

void Startup::check_memory(const Group& group, Index nbyte) {
  if (!counts_memory_) return;
  std::unique_lock lock(mutex_);
  progress_.at(group.back()).nbyte = nbyte;
  reach(group, Step::counted, lock);
  // The first to get here counts, before any ring has taken its memory.
  const Index sums_nbyte = graph_.budget.used();
  if (!total_nbyte_) {
    total_nbyte_ = sums_nbyte;
    for (const auto& [node, progress] : progress_) *total_nbyte_ += progress.nbyte;
  }
  if (*total_nbyte_ <= graph_.budget.limit()) return;

  std::multimap<Index, std::string, std::greater<>> by_size;
  if (sums_nbyte > 0) by_size.emplace(sums_nbyte, "within blocks");
  for (const auto& [node, progress] : progress_) {
    if (progress.nbyte > 0) by_size.emplace(progress.nbyte, "after " + node->name);
  }
  // The group that needs most reports it, and the others wait to be cancelled.
  const auto largest = std::ranges::max_element(progress_, {}, [](const auto& entry) {
    return entry.second.step == Step::counted ? entry.second.nbyte : -1;
  });
  if (largest->first != group.back()) {
    changed_.wait(lock, [&] { return cancelled_; });
    throw Cancelled();
  }
  std::vector<std::string> parts;
  for (const auto& [size, place] : by_size) parts.push_back(format_bytes(size) + " " + place);
  fail("the pipeline needs {} ({}), but the memory limit is {}", format_bytes(*total_nbyte_),
       join(parts), format_bytes(graph_.budget.limit()));
}

void Startup::await_memory(const Group& group) {
  std::unique_lock lock(mutex_);
  reach(group, Step::allocated, lock);
}

void Startup::leave(const Group& group) {
  const std::lock_guard lock(mutex_);
  progress_.at(group.back()).step = Step::allocated;
  changed_.notify_all();
}

void Startup::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

}  // namespace bifrost::detail
