#pragma once

#include <bifrost/blocks/pipeline/pipeline.hpp>
#include <bifrost/blocks/pipeline/run/signals.hpp>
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
  Counter frames_expected;
  Counter frames_out;
  Counter bytes_out;
  Counter frames_lost;
  Counter acquire_ns;
  Counter reserve_ns;
};

struct Edge {
  Node* from;
  int output;
  std::vector<View> views;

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
  /// Under the graph's mutex.
  std::string header_summary{};
};

/// A block in its place.
struct Node {
  Graph* graph = nullptr;
  std::unique_ptr<Block> block;
  std::string name;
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
  /// Under the graph's mutex.
  std::string merged_into;

  template <class Kind>
  Kind* as() const {
    return dynamic_cast<Kind*>(block.get());
  }
  bool may_fuse() const { return scope.fuse.value_or(true); }
  bool guaranteed() const { return scope.guarantee.value_or(true); }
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

  mutable std::mutex mutex;
  std::deque<Node> nodes;
  std::vector<std::filesystem::path> input_files;
  bool started = false;
  bool cancelled = false;

  void cancel();
  /// Every block is in exactly one, and each comes after those that feed it.
  std::vector<Group> groups();
};

PipelineStatus status_of(Graph& graph);
std::string dot_graph_of(Graph& graph);
void run(Graph& graph);

}  // namespace bifrost::detail
