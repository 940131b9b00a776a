#pragma once

#include <bifrost/blocks/pipeline/run/ports.hpp>

namespace bifrost::detail {

class Startup;

/// Runs one group of blocks on the thread that calls `run`.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Its readers attach at once, so that start-up loses nothing.
  static std::unique_ptr<Runner> for_group(Group group, Startup& startup, WorkerPool& pool);

  /// Ends a check. It is no `std::exception`, so that nothing takes it for a failure.
  struct Checked {};

  /// Returns when the input has ended, and throws if anything fails.
  void run();
  /// Lets go of the rings, which ends the output.
  void detach();

  const Group& group() const { return group_; }
  const std::deque<Input>& inputs() const { return inputs_; }
  /// The block to blame for an exception from `run`.
  const Node& working_node() const { return *working_; }

 protected:
  Runner(Group group, Startup& startup);

  virtual void run_sequences() = 0;

  /// To be called when the outputs have begun a sequence. The first time, it waits until the blocks
  /// downstream have begun theirs and all their memory is there.
  void await_start();
  bool stop_requested() const { return group_.front()->graph->stop.stop_requested(); }
  void working_on(const Node& node) { working_ = &node; }

  std::vector<ReadGulp> read_gulps_;
  std::vector<WriteGulp> write_gulps_;
  std::deque<Input> inputs_;
  std::deque<Output> outputs_;

 private:
  Group group_;
  Startup& startup_;
  const Node* working_;
  bool started_ = false;
};

std::unique_ptr<Runner> source_runner(Group group, Startup& startup);
std::unique_ptr<Runner> block_runner(Group group, Startup& startup);
std::unique_ptr<Runner> chain_runner(Group group, Startup& startup, WorkerPool& pool);

}  // namespace bifrost::detail
