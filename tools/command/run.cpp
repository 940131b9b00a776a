#include <unistd.h>

#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>
#include <bifrost/tools/command/pipeline_file.hpp>
#include <bifrost/tools/monitor/wording.hpp>

namespace bifrost::command {
namespace {

std::string axis_text(const Axis& axis) {
  constexpr Index one_year = Index{365} * 86400;
  std::string length = axis.length == streamed ? "frames" : std::to_string(axis.length);
  if (!axis.names.empty()) return length + ": " + detail::join(axis.names);
  if (!axis.scale) return length;
  const std::string unit = axis.unit.empty() ? "" : " " + axis.unit;
  const bool is_date = is_time_unit(axis.unit) && axis.scale_in("s").offset > one_year;
  return fmt::format("{} from {}, {:.12g}{} apart", length,
                     is_date ? format_utc(axis.scale_in("s").offset)
                             : fmt::format("{:.12g}{}", axis.scale->offset.to_double(), unit),
                     axis.scale->step.to_double(), unit);
}

void print_output(const PipelineStatus& status, const OutputStatus& output) {
  const auto ring = std::ranges::find(status.rings, output.ring, &RingStatus::name);
  fmt::print("{}: {}\n", detail::printable(output.ring),
             !output.header ? "unknown until data come"
             : output.fused ? "fused with the next block, so no ring"
                            : fmt::format("{} ring of {}", to_string(output.space),
                                          detail::format_bytes(ring->nbyte())));
  if (!output.header) return;
  const Header& header = *output.header;
  fmt::print("  {}\n", detail::printable(header.summary()));
  for (const Axis& axis : header.axes)
    fmt::print("    {:<11} {}\n", detail::printable(axis.label),
               detail::printable(axis_text(axis)));
}

bool is_fully_checked(const PipelineStatus& status) {
  return std::ranges::all_of(status.blocks,
                             [](const BlockStatus& block) { return block.nsequence > 0; });
}

Value::Map check_as_map(const PipelineStatus& status) {
  Value::Map headers;
  for (const BlockStatus& block : status.blocks) {
    for (const OutputStatus& output : block.outputs)
      headers[output.ring] = output.header ? Value(output.header->to_map()) : Value();
  }
  Value::Map map = status.to_map();
  map.insert({{"headers", headers}, {"complete", is_fully_checked(status)}});
  return map;
}

void print_check(const PipelineStatus& status) {
  const bool is_complete = is_fully_checked(status);
  Index ring_nbyte = 0;
  for (const RingStatus& ring : status.rings) ring_nbyte += ring.nbyte();
  for (const BlockStatus& block : status.blocks) {
    for (const OutputStatus& output : block.outputs) print_output(status, output);
  }
  fmt::print("\nMemory needed: {}{} ({} in rings, {} within blocks)\n",
             is_complete ? "" : "at least ", detail::format_bytes(status.memory_nbyte),
             detail::format_bytes(ring_nbyte),
             detail::format_bytes(status.memory_nbyte - ring_nbyte));
  if (!is_complete)
    fmt::print(
        "A source gave no header, so what follows it is unchecked. While packets are coming from "
        "elsewhere, add --listen.\n");
}

void print_run(const PipelineStatus& status) {
  fmt::print("{} {} for {:.2f} s. {}. {}.\n",
             status.rank.count > 1 ? fmt::format("Rank {} ran", status.rank.number) : "Ran",
             detail::printable(status.name), status.seconds,
             detail::printable(monitor::bottleneck_text(status)),
             detail::printable(monitor::loss_text(status)));
  for (const BlockStatus& block : status.blocks) {
    std::vector<std::string> parts;
    if (block.outputs.empty() && !block.best_effort)
      parts.push_back(fmt::format("{} frames", block.frames_in));
    for (const auto& [name, value] : block.counters) {
      if (value.is_integer() && value != Value(0))
        parts.push_back(fmt::format("{} {}", name, value.to_json()));
    }
    if (!parts.empty())
      fmt::print("  {}: {}\n", detail::printable(block.name),
                 detail::printable(detail::join(parts)));
  }
}

void announce_sockets(const Pipeline& pipeline) {
  for (const Block* block : pipeline.blocks()) {
    const auto* capture = dynamic_cast<const Capture*>(block);
    if (capture != nullptr && !capture->addresses().empty())
      fmt::print(stderr, "bifrost: listening on {}\n",
                 detail::printable(detail::join(capture->addresses())));
  }
}

void warn_of_idle_ends(const PipelineStatus& status) {
  for (const BlockStatus& block : status.blocks) {
    if (block.inputs.empty() && block.nsequence == 0) detail::warn("{} gave no data", block.name);
    if (block.outputs.empty() && block.nsequence > 0 && block.frames_in == 0)
      detail::warn("no frame reached {}", block.name);
  }
}

// For a job, the status of rank 0 with those of all ranks in it.
void print_as_json(const std::vector<PipelineStatus>& statuses, bool is_check) {
  Value::List all;
  for (const PipelineStatus& status : statuses)
    all.emplace_back(is_check ? check_as_map(status) : status.to_map());
  Value::Map first = all.front().as_map();
  if (!is_check) first["peak_memory_bytes"] = peak_memory_nbyte();
  if (statuses.front().rank.count > 0) first["ranks"] = std::move(all);
  fmt::print("{}\n", Value(first).to_json(2));
}

}  // namespace

void run_file(const RunFileArguments& arguments) {
  const RunMode check = arguments.listen ? RunMode::check_listening : RunMode::check;
  FileJobs jobs(arguments.file, arguments.run, arguments.check ? check : RunMode::run);
  for (Pipeline* pipeline : jobs.pipelines()) {
    // Of the signals that a launcher gets, it passes on only such, without killing its ranks.
    const bool is_in_job = pipeline->status().rank.count > 0;
    is_in_job ? pipeline->shutdown_on_signals({SIGINT, SIGTERM, SIGHUP, SIGUSR1})
              : pipeline->shutdown_on_signals();
    announce_sockets(*pipeline);
  }
  jobs.run();

  for (const Pipeline* pipeline : arguments.check ? std::vector<Pipeline*>() : jobs.pipelines())
    warn_of_idle_ends(pipeline->status());
  const std::vector<PipelineStatus> statuses = jobs.statuses();
  if (arguments.run.json && !statuses.empty()) return print_as_json(statuses, arguments.check);
  for (const PipelineStatus& status : statuses) {
    if (arguments.check && status.rank.count > 1)
      fmt::print("{}Rank {}\n", status.rank.number > 0 ? "\n" : "", status.rank.number);
    arguments.check ? print_check(status) : print_run(status);
  }
}

}  // namespace bifrost::command
