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

void print_check(const PipelineStatus& status, bool json) {
  Value::Map headers;
  bool is_complete = true;
  Index ring_nbyte = 0;
  for (const RingStatus& ring : status.rings) ring_nbyte += ring.nbyte();
  for (const BlockStatus& block : status.blocks) {
    is_complete = is_complete && block.nsequence > 0;
    for (const OutputStatus& output : block.outputs) {
      headers[output.ring] = output.header ? Value(output.header->to_map()) : Value();
      if (!json) print_output(status, output);
    }
  }
  if (json) {
    Value::Map map = status.to_map();
    map.insert({{"headers", headers}, {"complete", is_complete}});
    return fmt::print("{}\n", Value(map).to_json(2));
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
  fmt::print("Ran {} for {:.2f} s. {}. {}.\n", detail::printable(status.name), status.seconds,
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

}  // namespace

detail::PipelineFile open_pipeline_file(const FileArguments& arguments) {
  std::map<std::string, std::string> settings;
  for (const std::string& setting : arguments.settings) {
    const std::size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError(fmt::format("--set is '{}', but must be KEY=VALUE", setting));
    settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  for (const std::string& plugin : arguments.plugins) load_plugin(plugin);
  return {arguments.path, settings};
}

void run_file(const RunFileArguments& arguments) {
  detail::PipelineFile file = open_pipeline_file(arguments.file);
  PipelineOptions options = file.options();
  RunArguments run = arguments.run;
  if (arguments.check) {
    options.mode = arguments.listen ? RunMode::check_listening : RunMode::check;
    run.serve.reset();
  }
  Job job(run, options, arguments.check ? std::nullopt : file.server());
  file.build(job.pipeline());
  job.pipeline().shutdown_on_signals();
  announce_sockets(job.pipeline());
  try {
    job.run([&] { return job.progress(); });
  } catch (const BlockError& error) {
    file.rethrow(error);
  }

  const PipelineStatus status = job.pipeline().status();
  if (arguments.check) return print_check(status, run.json);
  for (const BlockStatus& block : status.blocks) {
    if (block.inputs.empty() && block.nsequence == 0) detail::warn("{} gave no data", block.name);
    if (block.outputs.empty() && block.nsequence > 0 && block.frames_in == 0)
      detail::warn("no frame reached {}", block.name);
  }
  run.json ? fmt::print("{}\n", Value(status.to_map()).to_json(2)) : print_run(status);
}

}  // namespace bifrost::command
