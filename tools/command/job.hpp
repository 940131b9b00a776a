#pragma once

#include <bifrost/tools/command/commands.hpp>
#include <bifrost/tools/command/input.hpp>
#include <chrono>

namespace bifrost::command {

/// A pipeline from one source to files, with progress on a terminal and a summary at the end.
class Job {
 public:
  explicit Job(const RunArguments& arguments) : Job(arguments, {.name = arguments.name}, {}) {}
  /// What the arguments give replaces those.
  Job(const RunArguments& arguments, PipelineOptions options, std::optional<ServerOptions> server);

  Pipeline& pipeline() { return pipeline_; }
  /// For work that gains from a GPU: whether it is to go to one. If one is out of order, it says
  /// so.
  bool claim_gpu();

  /// Starts a chain with the input's recording, which it takes. The input's route is yet to come.
  BlockChainer read(Input& input, bool on_gpu = false);
  /// Ends `chain` in a file whose extension chooses the format.
  void write(BlockChainer chain, const WriteOptions& options, Index frame_nbyte);
  void run();
  /// In two steps, for a command with a summary of its own. The first returns the seconds taken.
  double run_timed(const std::function<std::string()>& own_progress = nullptr);
  void print_summary(double seconds, Value::Map results = {}) const;
  /// Without the summary. On a terminal, `progress` gives a line to show now and again.
  void run(const std::function<std::string()>& progress);
  /// The first block's share of its recordings, and the time still to go.
  std::string progress() const;

 private:
  struct Output {
    std::string file;
    std::string writer;
  };

  RunArguments arguments_;
  std::optional<ServerOptions> server_;
  Pipeline pipeline_;
  Pipeline::ScopeGuard scope_;
  std::vector<Output> outputs_;
  std::optional<int> gpu_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

Index peak_memory_nbyte();

/// The frames of that size that make a gulp which stays in cache, or which keeps a GPU busy.
Index gulp_for(Index frame_nbyte, bool on_gpu = false);

/// In lower case, with its dot.
std::string extension_of(const std::string& file);

}  // namespace bifrost::command
