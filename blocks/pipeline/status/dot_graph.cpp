#include <fmt/format.h>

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
std::string edges_from(const PipelineStatus& status, std::size_t from, const std::string& prefix) {
  std::string text;
  for (const OutputStatus& output : status.blocks[from].outputs) {
    const std::size_t before = text.size();
    for (std::size_t to = 0; to < status.blocks.size(); ++to) {
      for (const InputStatus& input : status.blocks[to].inputs) {
        if (input.ring == output.ring && input.block == status.blocks[from].name)
          text += fmt::format("  {0}n{1} -> {0}n{2} [{3}];\n", prefix, from, to,
                              edge_attributes(status, output, input.views));
      }
    }
    if (text.size() > before) continue;
    const std::string end =
        fmt::format("{}end{}_{}", prefix, from, &output - status.blocks[from].outputs.data());
    text += fmt::format("  {} [shape=point];\n  {}n{} -> {} [{}];\n", end, prefix, from, end,
                        edge_attributes(status, output, {}));
  }
  return text;
}

std::string graph_text(const std::string& name, const std::string& body) {
  return fmt::format(
      "digraph {} {{\n  fontname=sans;\n  node [shape=box, fontname=sans];\n  edge [fontname=sans, "
      "fontsize=10];\n{}}}\n",
      dot_string({name}), body);
}

std::string nodes_and_edges(const PipelineStatus& status, const std::string& prefix) {
  const std::vector<BlockStatus>& blocks = status.blocks;
  std::string text;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const bool follows = i > 0 && blocks[i - 1].thread == blocks[i].thread;
    const bool leads = i + 1 < blocks.size() && blocks[i + 1].thread == blocks[i].thread;
    if (leads && !follows) {
      text += fmt::format(
          "  subgraph cluster_{}{} {{\n    label=\"fused\"; labeljust=r; style=rounded;\n", prefix,
          i);
    }
    text += fmt::format("{}  {}n{} [{}];\n", leads || follows ? "  " : "", prefix, i,
                        node_attributes(status, blocks[i]));
    if (follows && !leads) text += "  }\n";
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) text += edges_from(status, i, prefix);
  return text;
}

// Each link is a node, so that a corner turn has edges for each rank and not for each pair.
std::string link_edges(const PipelineStatus& status, const std::string& prefix,
                       std::vector<std::string>& links) {
  std::string text;
  for (std::size_t i = 0; i < status.blocks.size(); ++i) {
    const Value& log = find(status.blocks[i].logs, "link");
    if (!log.is_map() || !find(log.as_map(), "name").is_text()) continue;
    const std::string& name = find(log.as_map(), "name").as_text();
    if (std::ranges::count(links, name) == 0) {
      text += fmt::format("  link{} [label={}, shape=ellipse, color=blue, fontcolor=blue];\n",
                          links.size(), dot_string({name}));
      links.push_back(name);
    }
    std::array ends{fmt::format("{}n{}", prefix, i),
                    fmt::format("link{}", std::ranges::find(links, name) - links.begin())};
    if (status.blocks[i].inputs.empty()) std::swap(ends[0], ends[1]);
    text += fmt::format("  {} -> {} [color=blue];\n", ends[0], ends[1]);
  }
  return text;
}

}  // namespace

std::string PipelineStatus::to_dot() const {
  return rank.count > 0 ? job_to_dot({*this}) : graph_text(name, nodes_and_edges(*this, ""));
}

std::string job_to_dot(const std::vector<PipelineStatus>& ranks) {
  std::string text = "  newrank=true;\n";
  std::vector<std::string> links;
  for (const PipelineStatus& status : ranks) {
    const std::string prefix = fmt::format("r{}", status.rank.number);
    text += fmt::format("  subgraph cluster_{} {{\n  label={}; labeljust=l; color=grey;\n{}  }}\n",
                        prefix, dot_string({fmt::format("rank {}", status.rank.number)}),
                        nodes_and_edges(status, prefix));
    text += link_edges(status, prefix, links);
  }
  return graph_text(ranks.empty() ? "" : ranks.front().name, text);
}

}  // namespace bifrost
