#include <pthread.h>

#include <bifrost/blocks/pipeline/run/runner.hpp>
#include <bifrost/blocks/pipeline/run/startup.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/thread_clock.hpp>
#include <bifrost/core/host/topology.hpp>

namespace bifrost::detail {

std::unique_ptr<Runner> Runner::for_group(Group group, Startup& startup, WorkerPool& pool) {
  if (group.front()->as<SourceBlock>() != nullptr) return source_runner(std::move(group), startup);
  if (group.front()->as<MultiBlock>() != nullptr) {
    group.front()->shared_pool = &pool;
    return block_runner(std::move(group), startup);
  }
  return chain_runner(std::move(group), startup, pool);
}

Runner::Runner(Group group, Startup& startup)
    : read_gulps_(group.front()->inputs.size()),
      write_gulps_(group.back()->outputs.size()),
      group_(std::move(group)),
      startup_(startup),
      working_(group_.front()) {
  Node& first = *group_.front();
  for (const Edge& edge : first.inputs)
    inputs_.emplace_back(first, edge, read_gulps_[inputs_.size()]);
  for (WriteGulp& gulp : write_gulps_) {
    outputs_.emplace_back(*group_.back(), static_cast<int>(outputs_.size()), gulp);
  }
}

void Runner::run() {
  Node& first = *group_.front();
  const ThreadClock::Use timing(first.clock);
  constexpr std::size_t longest_thread_name = 15;
  pthread_setname_np(pthread_self(), first.name.substr(0, longest_thread_name).c_str());
  if (!first.scope.core.numbers.empty()) bind_thread(first.scope.core.numbers);
  cuda::select_gpu(first.gpu);
  for (const Node* node : group_) {
    working_on(*node);
    node->block->on_run_start();
  }
  working_on(first);
  run_sequences();
  // A failure of queued work must fail the run, even if nothing else waits for it.
  synchronize();
}

void Runner::detach() {
  inputs_.clear();
  outputs_.clear();
  startup_.leave(group_);
}

void Runner::await_start() {
  if (std::exchange(started_, true)) return;
  startup_.await_sizes(group_);
  Index nbyte = 0;
  for (Output& output : outputs_) nbyte += output.writer().planned_nbyte();
  startup_.check_memory(group_, nbyte);
  if (Node& last = *group_.back(); last.graph->is_check()) {
    const std::lock_guard lock(last.graph->mutex);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      last.outputs[i].planned_nbyte = outputs_[i].writer().planned_nbyte();
    last.graph->planned_nbyte = startup_.total_nbyte();
    throw Checked();
  }
  for (Output& output : outputs_) output.writer().allocate();
  startup_.await_memory(group_);
}

}  // namespace bifrost::detail
