#pragma once

#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <condition_variable>
#include <set>

namespace bifrost::detail {

/// Holds each group back until those downstream of it are ready, so that a bad chain or a lack of
/// memory shows before any data flow. Under a memory limit or in a check, each waits for all.
/// Each call records that a group has reached a step, and waits for the others to reach it.
class Startup {
 public:
  Startup(const Graph& graph, const std::vector<Group>& groups);

  /// It has begun its first sequence, and told its input rings what it needs.
  void await_sizes(const Group& group);
  /// Its output rings need `nbyte`. Throws if all the rings together pass the limit.
  void check_memory(const Group& group, Index nbyte);
  /// What that found, once it has returned.
  Index total_nbyte() const { return total_nbyte_.value_or(0); }
  /// Its rings have their memory.
  void await_memory(const Group& group);

  /// Nobody is to wait for this group any more.
  void leave(const Group& group);
  void cancel();

 private:
  enum class Step : std::uint8_t { none, sized, counted, allocated };
  struct Progress {
    Step step = Step::none;
    Index nbyte = 0;
    std::set<const Node*> awaited;
  };

  void reach(const Group& group, Step step, std::unique_lock<std::mutex>& lock);

  const Graph& graph_;
  bool counts_memory_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// By the last block of each group.
  std::map<const Node*, Progress> progress_;
  bool cancelled_ = false;
  std::optional<Index> total_nbyte_;
};

}  // namespace bifrost::detail
