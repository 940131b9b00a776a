#include <fmt/format.h>

#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/survey.hpp>
#include <bifrost/tools/monitor/wording.hpp>
#include <fstream>
#include <sstream>

namespace bifrost::monitor {
namespace {

struct Usage {
  Index nmapping = 0;
  Index resident_nbyte = 0;
  Index huge_nbyte = 0;
  Index swapped_nbyte = 0;
  /// By NUMA node.
  std::map<Index, double> node_nbyte;
};

struct Mapping {
  Usage* usage;
  /// What of its resident pages is its own, and not also that of another mapping.
  double share = 1;
};

std::string kind_of(std::string_view path) {
  if (path.find("bifrost-ring") != std::string_view::npos) return "mirrored rings";
  if (path.starts_with("/dev/nvidia")) return "GPU driver";
  if (path.starts_with("[stack")) return "stack";
  return path.starts_with('/') ? "files and libraries" : "heap and other rings";
}

// A ring is mapped twice, so each page counts in proportion to how often it is mapped.
std::map<std::string, Mapping> read_smaps(int pid, std::map<std::string, Usage>& usages) {
  std::map<std::string, Mapping> mappings;
  std::ifstream file(fmt::format("/proc/{}/smaps", pid));
  Mapping* mapping = nullptr;
  Index resident = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string key;
    words >> key;
    if (!key.ends_with(':')) {
      Usage& usage = usages[kind_of(line.substr(std::min(line.find_first_of("/["), line.size())))];
      ++usage.nmapping;
      mapping = &(mappings[key.substr(0, key.find('-'))] = {&usage});
      continue;
    }
    Index nbyte = 0;
    if (!(words >> nbyte) || mapping == nullptr) continue;
    nbyte *= 1024;
    if (key == "Rss:") resident = nbyte;
    if (key == "Pss:") mapping->usage->resident_nbyte += nbyte;
    if (key == "Pss:" && resident > 0)
      mapping->share = static_cast<double>(nbyte) / static_cast<double>(resident);
    if (key == "SwapPss:") mapping->usage->swapped_nbyte += nbyte;
    if (key == "AnonHugePages:" || key == "ShmemPmdMapped:" || key == "FilePmdMapped:")
      mapping->usage->huge_nbyte += static_cast<Index>(static_cast<double>(nbyte) * mapping->share);
  }
  return mappings;
}

// Empty if the kernel does not show this user.
std::map<std::string, Usage> usages_of(int pid) {
  std::map<std::string, Usage> usages;
  const std::map<std::string, Mapping> mappings = read_smaps(pid, usages);
  std::ifstream file(fmt::format("/proc/{}/numa_maps", pid));
  for (std::string line; std::getline(file, line);) {
    const auto mapping = mappings.find(line.substr(0, line.find(' ')));
    if (mapping == mappings.end()) continue;
    const double page_nbyte =
        1024 * detail::parse_number(line.substr(line.rfind('=') + 1)).value_or(4);
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      const std::size_t equals = word.find('=');
      const auto node = word.starts_with('N') && equals != std::string::npos
                            ? detail::parse_integer(word.substr(1, equals - 1))
                            : std::nullopt;
      if (node)
        mapping->second.usage->node_nbyte[*node] +=
            detail::parse_number(word.substr(equals + 1)).value_or(0) * page_nbyte *
            mapping->second.share;
    }
  }
  return usages;
}

Value usages_as_value(const std::map<std::string, Usage>& usages) {
  Value::Map kinds;
  for (const auto& [kind, usage] : usages) {
    Value::Map nodes;
    for (const auto& [node, nbyte] : usage.node_nbyte)
      nodes[std::to_string(node)] = static_cast<Index>(nbyte);
    kinds[kind] = Value::Map{{"nmapping", usage.nmapping},
                             {"resident_nbyte", usage.resident_nbyte},
                             {"huge_nbyte", usage.huge_nbyte},
                             {"swapped_nbyte", usage.swapped_nbyte},
                             {"numa_nbyte", nodes}};
  }
  return kinds;
}

void append_usages(Lines& lines, const std::map<std::string, Usage>& usages) {
  lines.emplace_back();
  if (usages.empty()) return lines.push_back({"The rest of its memory shows only to its owner."});
  Table table({{"MEMORY", true},
               {"MAPPINGS"},
               {"RESIDENT"},
               {"HUGE PAGES"},
               {"SWAPPED"},
               {"BY NUMA NODE", true}});
  const auto size = [](auto nbyte) { return brief_bytes(static_cast<double>(nbyte)); };
  for (const auto& [kind, usage] : usages) {
    std::vector<std::string> nodes;
    for (const auto& [node, nbyte] : usage.node_nbyte)
      nodes.push_back(fmt::format("{}: {}", node, size(nbyte)));
    table.add({kind, std::to_string(usage.nmapping), size(usage.resident_nbyte),
               size(usage.huge_nbyte), size(usage.swapped_nbyte), detail::join(nodes)});
  }
  table.append_to(lines);
}

void append_rings(Lines& lines, const PipelineStatus& status) {
  Table table({{"RING", true},
               {"SPACE", true},
               {"SIZE"},
               {"RINGLETS"},
               {"NUMA NODE"},
               {"GPU", false, 1},
               {"WRITER'S CORES"}});
  Index total = 0;
  for (const BlockStatus& block : status.blocks) {
    for (const OutputStatus& output : block.outputs) {
      const auto ring = std::ranges::find(status.rings, output.ring, &RingStatus::name);
      if (ring == status.rings.end()) continue;
      total += ring->nbyte();
      table.add({ring->name, std::string(to_string(ring->space)),
                 brief_bytes(static_cast<double>(ring->nbyte())), std::to_string(ring->nringlet),
                 core_list(ring->numa_nodes),
                 block.gpu && ring->space == Space::cuda ? std::to_string(*block.gpu) : "",
                 block.cores.empty() ? "any" : core_list(block.cores)});
    }
  }
  table.append_to(lines);
  lines.push_back(
      {fmt::format("{} in rings, and {} more that blocks may claim", detail::format_bytes(total),
                   detail::format_bytes(std::max<Index>(0, status.memory_nbyte - total)))});
}

}  // namespace

void like_pmap(const WatchArguments& arguments) {
  Lines lines;
  Value::List list;
  for (const Process& process : Survey(arguments.pids).look_once()) {
    const auto usages =
        process.nthread > 0 ? usages_of(process.pid) : std::map<std::string, Usage>();
    Value::Map map = process.to_map();
    map["memory"] = usages_as_value(usages);
    list.emplace_back(std::move(map));
    for (const Report& report : process.reports) {
      append_title(lines, process, report);
      append_rings(lines, report.status);
    }
    append_usages(lines, usages);
  }
  if (arguments.json) return fmt::print("{}\n", Value(list).to_json(2));
  print(lines.empty() ? Lines{nothing_runs} : lines);
}

}  // namespace bifrost::monitor
