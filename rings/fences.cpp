#include <algorithm>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/rings/fences.hpp>

namespace bifrost::detail {
namespace {

// Events are gathered under the lock and awaited outside it, in a list that keeps its memory.
std::vector<cuda::Event>& empty_list() {
  thread_local std::vector<cuda::Event> events;
  events.clear();
  return events;
}

}  // namespace

void Fences::note(std::deque<Fence>& fences, Range offsets) {
  cuda::Event passed = offsets.size() > 0 ? cuda::Event::now() : cuda::Event();
  if (!passed) return;
  const std::lock_guard lock(mutex_);
  fences.push_back({offsets, std::move(passed)});
}

void Fences::await(const std::vector<cuda::Event>& events) const {
  for (const cuda::Event& event : events) on_gpu_ ? event.wait_on_gpu() : event.wait_on_host();
}

void Fences::await_written(Range offsets) {
  const Waiting waiting(WaitFor::input);
  std::vector<cuda::Event>& events = empty_list();
  {
    const std::lock_guard lock(mutex_);
    auto fence = std::ranges::partition_point(
        written_, [&](const Fence& each) { return each.offsets.end <= offsets.begin; });
    for (; fence != written_.end() && fence->offsets.begin < offsets.end; ++fence) {
      events.push_back(fence->passed);
    }
  }
  await(events);
}

void Fences::await_unused(Index end) {
  const Waiting waiting(WaitFor::output);
  await_written({0, end});
  std::vector<cuda::Event>& events = empty_list();
  {
    const std::lock_guard lock(mutex_);
    while (!written_.empty() && written_.front().offsets.end <= end) written_.pop_front();
    for (const Fence& fence : read_) {
      if (fence.offsets.begin < end) events.push_back(fence.passed);
    }
    std::erase_if(read_, [&](const Fence& fence) { return fence.offsets.end <= end; });
  }
  await(events);
}

}  // namespace bifrost::detail
