#include <fmt/core.h>

#include <bifrost/blocks/pipeline/status.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace {

std::string dot_string(const std::vector<std::string>& lines) {
  // Graphviz refuses a string of more than 16 KiB.
  constexpr std::size_t longest_line = 200;
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char c : detail::printable(line.substr(0, longest_line))) {
      if (c == '"' || c == '\\') text += '\\';
      c == '&' ? text += "&amp;" : text += c;
    }
  }
  return '"' + detail::join(escaped, "\\n") + '"';
}

const char* colour_of(Space space) {
  return space == Space::system      ? "black"
         : space == Space::cuda_host ? "darkorange"
                                     : "forestgreen";
}

std::string edge_attributes(const PipelineStatus& status, const OutputStatus& output,
                            const std::vector<std::string>& views) {
  std::vector<std::string> lines;
  if (!output.summary.empty()) lines.push_back(" " + output.summary);
  if (const auto ring = std::ranges::find(status.rings, output.ring, &RingStatus::name);
      ring != status.rings.end()) {
    lines.push_back(
        fmt::format(" {} ring{}", to_string(output.space),
                    ring->nbyte() > 0 ? ", " + detail::format_bytes(ring->nbyte()) : ""));
  }
  for (const std::string& view : views) lines.push_back(" view: " + view);
  return fmt::format("label={}, color={}, fontcolor={}, style={}", dot_string(lines),
                     colour_of(output.space), colour_of(output.space),
                     output.fused ? "dashed" : "bold");
}

std::string node_attributes(const PipelineStatus& status, const BlockStatus& block) {
  std::vector<std::string> lines{block.name};
  if (block.name.find(block.type) == std::string::npos) lines.push_back("(" + block.type + ")");
  if (!block.merged_into.empty()) lines.push_back("in the kernel of " + block.merged_into);
  if (status.state != "running" || block.name != status.bottleneck)
    return "label=" + dot_string(lines);
  lines.emplace_back("bottleneck");
  return fmt::format("label={}, style=filled, fillcolor=mistyrose", dot_string(lines));
}

// One to each reader. A ring that no block reads ends in a dot.
std::string edges_from(const PipelineStatus& status, std::size_t from) {
  std::string text;
  for (const OutputStatus& output : status.blocks[from].outputs) {
    const std::size_t before = text.size();
    for (std::size_t to = 0; to < status.blocks.size(); ++to) {
      for (const InputStatus& input : status.blocks[to].inputs) {
        if (input.ring == output.ring && input.block == status.blocks[from].name)
          text += fmt::format("  n{} -> n{} [{}];\n", from, to,
                              edge_attributes(status, output, input.views));
      }
    }
    if (text.size() > before) continue;
    const std::string end =
        fmt::format("end{}_{}", from, &output - status.blocks[from].outputs.data());
    text += fmt::format("  {} [shape=point];\n  n{} -> {} [{}];\n", end, from, end,
                        edge_attributes(status, output, {}));
  }
  return text;
}

}  // namespace

std::string PipelineStatus::to_dot() const {
  std::string text = fmt::format(
      "digraph {} {{\n  fontname=sans;\n  node [shape=box, fontname=sans];\n  edge [fontname=sans, "
      "fontsize=10];\n",
      dot_string({name}));
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const bool follows = i > 0 && blocks[i - 1].thread == blocks[i].thread;
    const bool leads = i + 1 < blocks.size() && blocks[i + 1].thread == blocks[i].thread;
    if (leads && !follows)
      text += fmt::format(
          "  subgraph cluster_{} {{\n    label=\"fused\"; labeljust=r; style=rounded;\n", i);
    text += fmt::format("{}  n{} [{}];\n", leads || follows ? "  " : "", i,
                        node_attributes(*this, blocks[i]));
    if (follows && !leads) text += "  }\n";
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) text += edges_from(*this, i);
  return text + "}\n";
}

}  // namespace bifrost
