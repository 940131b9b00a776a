#include <fmt/format.h>

#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/survey.hpp>
#include <bifrost/tools/monitor/wording.hpp>

namespace bifrost::monitor {
namespace {

std::string output_text(const PipelineStatus& status, const OutputStatus& output) {
  const auto ring = std::ranges::find(status.rings, output.ring, &RingStatus::name);
  const std::string place =
      ring == status.rings.end()
          ? "fused"
          : fmt::format("{} {}", brief_bytes(static_cast<double>(ring->nbyte())),
                        to_string(ring->space));
  return output.summary.empty() ? place : fmt::format("{}, {}", place, output.summary);
}

void append_blocks(Lines& lines, const PipelineStatus& status) {
  Table table({{"BLOCK", true},
               {"TYPE", true},
               {"THREAD"},
               {"CORES", false, 1},
               {"GPU", false, 1},
               {"READS", true},
               {"WRITES", true}});
  Lines notes;
  for (const BlockStatus& block : status.blocks) {
    std::vector<std::string> reads;
    for (const InputStatus& input : block.inputs) reads.push_back(input.ring);
    std::vector<std::string> writes;
    for (const OutputStatus& output : block.outputs) writes.push_back(output_text(status, output));
    table.add({block.name, block.type, std::to_string(block.thread), core_list(block.cores),
               block.gpu ? std::to_string(*block.gpu) : "", detail::join(reads),
               detail::join(writes, "; ")});
    if (block.inputs.empty() && !block.outputs.empty() && !block.outputs[0].sequence.empty())
      notes.push_back({fmt::format("{} sequence: {}", block.name, block.outputs[0].sequence)});
    if (!block.counters.empty())
      notes.push_back(
          {fmt::format("{} counters: {}", block.name, Value(block.counters).to_json())});
    if (!block.live.empty())
      notes.push_back({fmt::format("{} live: {}", block.name, Value(block.live).to_json())});
    for (const auto& [name, values] : block.logs) {
      if (name.find('/') == std::string::npos)
        notes.push_back({fmt::format("{} {}: {}", block.name, name, values.to_json())});
    }
  }
  table.append_to(lines);
  lines.insert(lines.end(), notes.begin(), notes.end());
}

}  // namespace

void like_ps(const WatchArguments& arguments) {
  const std::vector<Process> processes = Survey(arguments.pids).look_once();
  if (arguments.json) return print_json(processes);
  Lines lines;
  for (const Process& process : processes) {
    for (const Report& report : process.reports) {
      append_title(lines, process, report);
      if (process.nthread > 0 && !report.is_relayed)
        lines.push_back({fmt::format("{} threads: {}", process.nthread, process.command)});
      append_blocks(lines, report.status);
    }
  }
  print(lines.empty() ? Lines{nothing_runs} : lines);
}

}  // namespace bifrost::monitor
