#pragma once

#include <bifrost/blocks/das/command.hpp>
#include <bifrost/blocks/pipeline/pipeline.hpp>

namespace bifrost::das {

struct Options {
  /// Gives distpy's band level and down_wave, in place of the right ones.
  bool distpy_compat = false;
  /// Works in double precision throughout. Otherwise the chunk's type decides.
  bool double_precision = false;
  /// Waits for new files, until none has come for so many seconds.
  std::optional<double> follow{};
  /// Whether to_gpu goes to one. By default, if there is one.
  std::optional<bool> use_gpu{};
  /// Beside the registered ones, which they may replace.
  std::vector<Command> commands{};
};

struct Report {
  Index nprocessed = 0;
  /// Chunks whose outputs were all there already.
  Index nskipped = 0;
  /// For each file or chunk that could not be processed, its name and why.
  std::vector<std::string> failures{};
  /// For each result that --distpy-compat changes, which form it has.
  std::vector<std::string> conventions{};
};

class Ledger;

/// One of distpy's graphs, as blocks in a pipeline. docs/das.md describes it.
class Run {
 public:
  /// Checks the graph against the input, and throws, naming the node, if it is wrong. Nothing is
  /// written until the pipeline runs.
  Run(Pipeline& pipeline, const std::filesystem::path& system_file, const Options& options = {});

  /// Whether the graph asks only to be described, so that no block has been added.
  bool only_documents() const;
  /// So far. Safe from any thread.
  Report report() const;

 private:
  std::shared_ptr<Ledger> ledger_;
};

}  // namespace bifrost::das
