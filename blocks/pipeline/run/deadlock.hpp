#pragma once

#include <bifrost/blocks/pipeline/run/runner.hpp>

namespace bifrost::detail {

/// Where branches meet again and one lags by more than the other's rings hold, every block on the
/// loop waits for the next. This finds such loops, and grows a ring to break them.
class DeadlockBreaker {
 public:
  /// Call it before the runners start.
  explicit DeadlockBreaker(const std::vector<std::unique_ptr<Runner>>& runners);

  /// Call it from time to time.
  void check();

 private:
  struct Link {
    Ring ring;
    int reader_id;
    const Node* writer;
    const Node* reader;
  };

  /// Empty if no block has two inputs.
  std::vector<Link> links_;
  /// What the rings of the last suspected loop had been given.
  std::vector<Index> suspected_;
};

}  // namespace bifrost::detail
