#pragma once

#include <sched.h>

#include <bifrost/blocks/pipeline/pipeline.hpp>
#include <bifrost/blocks/pipeline/run/changes.hpp>
#include <bifrost/blocks/pipeline/run/partner.hpp>
#include <bifrost/blocks/pipeline/run/protected_files.hpp>
#include <bifrost/blocks/pipeline/run/signals.hpp>
#include <bifrost/blocks/pipeline/status/rates.hpp>
#include <bifrost/core/host/thread_clock.hpp>
#include <bifrost/core/ops/plan/stage.hpp>
#include <deque>
#include <mutex>

namespace bifrost::detail {

/// A total that one thread adds to and any may read.
class Counter {
 public:
  void add(Index amount) { total_.store(value() + amount, std::memory_order_relaxed); }
  Index value() const { return total_.load(std::memory_order_relaxed); }

 private:
  std::atomic<Index> total_{0};
};

struct Counters {
  Counter nsequence;
  Counter ngulp;
  Counter frames_in;
  Counter bytes_in;
  Counter frames_expected;
  Counter frames_out;
  Counter bytes_out;
  Counter frames_lost;
  std::atomic<int> last_core{-1};

  void count_gulp(Index count = 1) {
    ngulp.add(count);
    last_core.store(sched_getcpu(), std::memory_order_relaxed);
  }
  void count_input(Index nframe, Index frame_nbit) {
    frames_in.add(nframe);
    bytes_in.add(nframe * frame_nbit / 8);
  }
};

struct Edge {
  Node* from;
  int output;
  std::vector<View> views;
  // Under the graph's mutex.
  mutable std::shared_ptr<const Header> header{};
  mutable int reader_id = -1;

  const Ring& ring() const;

  /// As one view, so that frames are dropped only if the last header cannot hold them.
  void add_views_to(Plan& plan) const {
    Header header = plan.header();
    for (const View& view : views) header = view(std::move(header));
    plan.add_view(std::move(header));
  }
};

struct Outlet {
  Ring ring;
  int nconsumer = 0;
  bool tapped = false;
  // Under the graph's mutex.
  std::shared_ptr<const Header> header{};
  /// Only in a check, which allocates no ring.
  Index planned_nbyte = 0;
};

/// A block in its place.
struct Node {
  Graph* graph = nullptr;
  std::unique_ptr<Block> block;
  std::string name;
  std::string type;
  /// The name of the block for whose sake the pipeline added it, if it did.
  std::string part_of;
  bool is_best_effort = false;
  /// With everything inherited filled in.
  Scope scope;
  int gpu = 0;
  std::vector<Edge> inputs;
  std::vector<Outlet> outputs;

  WorkerPool* shared_pool = nullptr;
  /// For a block with cores of its own, from when it first asks.
  mutable std::optional<WorkerPool> own_pool;

  Counters counters;
  StageOwner work;
  Changes changes;
  // Of the group that it leads.
  ThreadClock clock;
  std::atomic<bool> has_finished = false;

  // Under the graph's mutex.
  std::string merged_into;
  mutable Value::Map logs;

  template <class Kind>
  Kind* as() const {
    return dynamic_cast<Kind*>(block.get());
  }
  bool may_fuse() const { return scope.fuse.value_or(true); }
  bool guaranteed() const { return scope.guarantee.value_or(!is_best_effort); }
};

/// Blocks that share a thread, in the order in which data pass through them.
using Group = std::vector<Node*>;

struct Graph {
  PipelineOptions options;
  MemoryBudget budget;
  Scope scope;
  std::map<std::string, int> type_counts;
  std::unique_ptr<SignalWatch> signals;
  std::stop_source stop;
  std::stop_source cancellation;
  std::unique_ptr<Partner> partner;

  mutable std::mutex mutex;
  std::deque<Node> nodes;
  ProtectedFiles input_files;
  /// With the block that writes each.
  std::map<std::filesystem::path, std::string> output_files;
  bool started = false;
  bool cancelled = false;
  bool ended = false;
  std::exception_ptr failure;
  Stopwatch run_time;
  std::optional<Index> planned_nbyte;
  std::string url;

  /// Taken before `mutex`.
  std::mutex history_mutex;
  StatusHistory history;

  static Graph& of(Pipeline& pipeline) { return *pipeline.graph_; }
  static Graph& of(const Block& block) { return *block.node().graph; }

  bool is_check() const { return options.mode != RunMode::run; }
  void cancel();
  /// Cancels it, and has `run` throw that unless something failed before.
  void fail_with(const std::exception_ptr& error);
  /// Under the mutex. The name may leave out the scopes that it shares with `neighbour`.
  Node& find(const std::string& name, std::string neighbour = "");
  /// Every block is in exactly one, and each comes after those that feed it.
  std::vector<Group> groups();
};

std::string message_of(const std::exception_ptr& error);

PipelineStatus status_of(Graph& graph);

void run(Graph& graph);

}  // namespace bifrost::detail
