#include <bifrost/blocks/pipeline/run/deadlock.hpp>
#include <bifrost/blocks/pipeline/run/startup.hpp>
#include <bifrost/blocks/pipeline/status/publisher.hpp>
#include <bifrost/core/host/log.hpp>
#include <bifrost/core/host/threads.hpp>
#include <thread>

namespace bifrost::detail {
namespace {

constexpr std::chrono::milliseconds watch_interval{10};

/// One run of a pipeline: a thread for each group, and the caller's thread to watch them.
class Run {
 public:
  explicit Run(Graph& graph)
      : graph_(graph), signals_(std::move(graph.signals)), pool_(graph.options.nthread) {
    graph_.run_time.start();
  }
  ~Run() {
    const std::lock_guard lock(graph_.mutex);
    graph_.run_time.stop();
    graph_.ended = true;
  }

  void run_to_end() {
    const std::vector<Group> groups = graph_.groups();
    Startup startup(graph_, groups);
    std::vector<std::unique_ptr<Runner>> runners;
    std::optional<Publisher> publisher;
    if (graph_.options.publish_status && !graph_.is_check())
      publisher.emplace([this] { return status_of(graph_); });
    std::vector<std::jthread> threads;
    try {
      for (const Group& group : groups) runners.push_back(Runner::for_group(group, startup, pool_));
      DeadlockBreaker deadlocks(runners);
      {
        // No thread can count itself out before all are counted in.
        const std::lock_guard lock(mutex_);
        for (const auto& runner : runners) {
          start_thread(threads, [&] { run_group(*runner, startup); });
          ++nstreaming_;
        }
      }
      watch(threads.size(), startup, deadlocks);
    } catch (...) {
      graph_.cancel();
      startup.cancel();
      throw;
    }
    threads.clear();
    if (graph_.failure) std::rethrow_exception(graph_.failure);
  }

 private:
  bool cancelled() const {
    const std::lock_guard lock(graph_.mutex);
    return graph_.cancelled;
  }

  std::exception_ptr failure_of(Runner& runner) const {
    try {
      runner.run();
      // A source that was told to stop by a cancellation returns as if it had finished.
      if (cancelled()) throw Cancelled();
      return nullptr;
    } catch (const Runner::Checked&) {
      return nullptr;
    } catch (const Cancelled&) {
      return std::current_exception();
    } catch (...) {
      const Node& node = runner.working_node();
      return std::make_exception_ptr(BlockError(node.part_of.empty() ? node.name : node.part_of,
                                                std::current_exception(), node.scope.added_at));
    }
  }

  void run_group(Runner& runner, Startup& startup) {
    const std::exception_ptr failure = failure_of(runner);
    if (failure) {
      // Before the outputs end, so that no reader takes this for the end of the stream.
      graph_.fail_with(failure);
      startup.cancel();
    }
    for (Node* node : runner.group()) {
      if (failure || graph_.is_check()) node->block->on_abort();
      node->changes.close();
      node->has_finished = true;
    }
    runner.detach();
    await_other_groups();
    for (const Node* node : runner.group()) node->block->on_run_end();
    const std::lock_guard lock(mutex_);
    ++nfinished_;
    finished_.notify_one();
  }

  void await_other_groups() {
    std::unique_lock lock(mutex_);
    if (--nstreaming_ == 0) streams_ended_.notify_all();
    streams_ended_.wait(lock, [&] { return nstreaming_ == 0; });
  }

  void obey_signals() {
    const unsigned count = signals_ ? signals_->count() : 0;
    if (count >= 1 && graph_.stop.request_stop()) {
      log(Severity::notice, "stopping once the data under way are done; signal again to cancel");
    }
    if (count >= 2) {
      graph_.cancel();
      // A third signal then ends the process, even if a block is stuck.
      signals_.reset();
    }
  }

  void watch(std::size_t nthread, Startup& startup, DeadlockBreaker& deadlocks) {
    for (bool have_finished = false;;) {
      obey_signals();
      if (cancelled()) startup.cancel();
      deadlocks.check();
      for (Node& node : graph_.nodes) node.changes.withdraw_overdue();
      std::unique_lock lock(mutex_);
      // Once they have finished, only a partner is waited for.
      const bool had_finished = have_finished;
      finished_.wait_for(lock, watch_interval,
                         [&] { return nfinished_ == nthread && !had_finished; });
      have_finished = nfinished_ == nthread;
      lock.unlock();
      if (graph_.partner ? graph_.partner->look(have_finished) : have_finished) return;
    }
  }

  Graph& graph_;
  std::unique_ptr<SignalWatch> signals_;
  WorkerPool pool_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::condition_variable streams_ended_;
  std::size_t nstreaming_ = 0;
  std::size_t nfinished_ = 0;
};

}  // namespace

void run(Graph& graph) { Run(graph).run_to_end(); }

}  // namespace bifrost::detail
