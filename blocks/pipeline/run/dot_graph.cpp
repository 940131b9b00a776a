#include <fmt/core.h>

#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace {

std::string dot_string(const std::vector<std::string>& lines) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char c : printable(line)) {
      if (c == '"' || c == '\\') text += '\\';
      c == '&' ? text += "&amp;" : text += c;
    }
  }
  return '"' + join(escaped, "\\n") + '"';
}

const char* colour_of(Space space) {
  constexpr std::array colours{"black", "forestgreen", "darkorange"};
  return colours.at(static_cast<std::size_t>(space));
}

std::string edge_attributes(const Edge& edge, bool fused) {
  const Outlet& outlet = edge.from->outputs[edge.output];
  const Space space = outlet.ring.options().space;
  std::vector<std::string> lines;
  if (!outlet.header_summary.empty()) lines.push_back(" " + outlet.header_summary);
  if (!fused) lines.push_back(fmt::format(" {} ring", to_string(space)));
  for (const View& view : edge.views) lines.push_back(" view: " + view.name);
  return fmt::format("label={}, color={}, style={}", dot_string(lines), colour_of(space),
                     fused ? "dashed" : "bold");
}

}  // namespace

std::string dot_graph_of(Graph& graph) {
  const std::lock_guard lock(graph.mutex);
  std::string text =
      fmt::format("digraph {} {{\n  node [shape=box];\n", dot_string({graph.options.name}));
  std::map<const Node*, std::size_t> numbers;
  std::string edges;
  for (const Group& group : graph.groups()) {
    const bool fused = group.size() > 1;
    if (fused) {
      text += fmt::format(
          "  subgraph cluster_{} {{\n    label=\"fused\"; labeljust=l; style=rounded;\n",
          numbers.size());
    }
    for (const Node* node : group) {
      const std::size_t number = numbers.emplace(node, numbers.size()).first->second;
      text +=
          fmt::format("{}  n{} [label={}];\n", fused ? "  " : "", number, dot_string({node->name}));
      for (const Edge& edge : node->inputs) {
        edges += fmt::format("  n{} -> n{} [{}];\n", numbers.at(edge.from), number,
                             edge_attributes(edge, node != group.front()));
      }
    }
    if (fused) text += "  }\n";
  }
  return text + edges + "}\n";
}

}  // namespace bifrost::detail
