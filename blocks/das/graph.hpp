#pragma once

#include <bifrost/blocks/das/command.hpp>

namespace bifrost::das {

struct GraphNode {
  Index uid = 0;
  Command command{};

  /// With the defaults filled in.
  Value::Map arguments{};
  /// Places among the nodes: the main input, and then the gathered ones.
  std::vector<std::size_t> inputs{};
  /// The folder that it writes to, within the output's; empty if none.
  std::filesystem::path directory{};

  std::string title() const;
  bool is(std::string_view name) const { return command.is_built_in && command.name == name; }
  /// Whether its value is that of its main input.
  bool passes_on() const { return !command.extension.empty() || is("to_gpu") || is("from_gpu"); }
  std::string extension() const { return is("clip") ? ".npy" : command.extension; }
};

/// A graph whose commands exist, whose references hold, and which has no cycle.
struct Graph {
  /// `own` are commands beside the registered ones, which they may replace.
  Graph(const std::filesystem::path& file, const std::vector<Command>& own);

  /// The chunk itself comes first, and every other after its inputs.
  std::vector<GraphNode> nodes;
  /// Places among them.
  std::vector<std::size_t> writers;
  Index box_size = 500;
  /// distpy then describes the graph, and processes nothing.
  bool only_documents = false;
};

}  // namespace bifrost::das
