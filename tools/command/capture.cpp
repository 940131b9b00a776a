#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>
#include <bifrost/tools/command/packets.hpp>

namespace bifrost::command {
namespace {

using detail::fail;

// A .npy file has one time axis.
void merge_fine_time(Plan& plan) {
  if (!plan.header().has_axis("fine_time")) return;
  const DType dtype = plan.header().dtype;
  if (dtype.component_nbit() < 8) extend(plan, QuantizeOptions{dtype.with_nbit(8)});
  TransposeOptions moved;
  for (const Index axis : detail::time_major_order(plan.header()))
    moved.axes.emplace_back(static_cast<int>(axis));
  extend(plan, moved);
  plan.add_view(views::merge_axes(0, 1)(plan.header()));
}

// SIGPROC would name the file after its beam.
Header without_lone_beam(Header header) {
  const bool is_lone = header.has_axis("beam") && header.axis("beam").length == 1;
  return is_lone ? views::delete_axis("beam")(std::move(header)) : header;
}

void add_writer(BlockChainer chain, const CaptureArguments& arguments, bool is_live) {
  const std::string extension = extension_of(arguments.output);
  if (extension == ".npy") chain.operation(merge_fine_time, {.name = "one_time_axis"});
  if (extension == ".fil") chain.views.custom(without_lone_beam);
  chain.blocks.write_file({.filename = arguments.output, .keep_partial = is_live},
                          {.buffer_nbyte = is_live ? arguments.buffer_nbyte : 0});
}

// Better now than when the first packet comes.
void check_output(const std::string& file, const CaptureArguments& arguments) {
  if (file.empty()) return;
  std::vector<std::string> inputs = arguments.packets.files;
  inputs.insert(inputs.end(), {arguments.packets.pcap, arguments.packets.format});
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(input, file, absent))
      fail("{}: it is an input, and will not be replaced", file);
  }
  if (!detail::OutputFile::is_stream(file)) const detail::OutputFile trial(file);
}

std::string tally(const CaptureStats& stats) {
  return fmt::format("{} good packets ({}), {} missing, {} late, {} duplicate, {} invalid",
                     stats.packets_good, detail::format_bytes(stats.bytes_good),
                     stats.packets_missing, stats.packets_late, stats.packets_duplicate,
                     stats.packets_invalid);
}

void write_stats(const std::string& path, const CaptureStats& stats) {
  if (path.empty()) return;
  detail::OutputFile file(path);
  file.write(Value(stats.to_map()).to_json(2) + "\n");
  file.commit();
}

void warn_of_earlier_run(std::filesystem::path next, Index nsequence) {
  next.replace_extension(fmt::format(".{}{}", nsequence, next.extension().string()));
  if (next.extension() == ".bf") next += ".json";
  if (std::error_code absent; std::filesystem::exists(next, absent))
    detail::warn("{} is from an earlier run, and does not follow these files", next.string());
}

void print_summary(const CaptureArguments& arguments, const CaptureStats& stats) {
  if (arguments.run.json) {
    Value::Map summary = stats.to_map();
    summary["peak_memory_bytes"] = peak_memory_nbyte();
    return fmt::print("{}\n", Value(summary).to_json(2));
  }
  fmt::print("{}\n", tally(stats));
  if (arguments.output.empty()) return;
  fmt::print("Wrote {}{}\n", detail::printable(arguments.output),
             stats.sequences == 1
                 ? ""
                 : fmt::format(", and {} more numbered beside it", stats.sequences - 1));
}

}  // namespace

void capture(const CaptureArguments& arguments) {
  CaptureOptions options = arguments.packets;
  options.gro = !arguments.no_gro;
  const bool is_live = !options.listen.empty() || !options.sniff.empty();
  if (arguments.output.empty() && arguments.dump.path.empty())
    throw UsageError("give -o, or --dump-to, or both");
  if (!arguments.output.empty()) extension_of(arguments.output);
  if (!arguments.stats.empty() &&
      std::filesystem::absolute(arguments.stats).lexically_normal() ==
          std::filesystem::absolute(arguments.output.empty() ? "." : arguments.output)
              .lexically_normal())
    throw UsageError("--stats and -o name the same file");
  packet_format(options, true);
  check_output(arguments.output, arguments);
  check_output(arguments.stats, arguments);

  Job job(arguments.run);
  BlockChainer chain(job.pipeline());
  const Capture& source = chain.blocks.capture(options, {.name = "capture"});
  if (!arguments.output.empty()) add_writer(chain, arguments, is_live);
  if (!arguments.dump.path.empty()) {
    DumpOptions dump = arguments.dump;
    dump.hold_back = !is_live;
    chain.blocks.dump(dump, {.name = "dump", .buffer_nbyte = is_live ? arguments.buffer_nbyte : 0});
  }

  job.pipeline().shutdown_on_signals();
  const std::string places =
      is_live ? detail::join(source.addresses()) : options.pcap + detail::join(options.files);
  fmt::print(
      stderr, "bifrost: listening {} {}{}\n", is_live ? "on" : "to", detail::printable(places),
      arguments.dump.path.empty() ? "" : fmt::format(", and for `bifrost trigger {}`", getpid()));
  try {
    job.run([&] { return tally(source.stats()); });
  } catch (const Error&) {
    try {
      write_stats(arguments.stats, source.stats());
    } catch (const Error& error) {
      detail::warn("{}", error.what());
    }
    throw;
  }
  const CaptureStats stats = source.stats();
  write_stats(arguments.stats, stats);
  if (stats.sequences == 0) {
    const Index nother = stats.packets_invalid + stats.packets_unrelated + stats.packets_truncated +
                         stats.packets_control;
    if (nother == 0) fail("{}: no packet came, so nothing was written", places);
    if (nother == stats.packets_unrelated && !options.ports.empty())
      fail("{}: none of the {} packets was for --port {}, so nothing was written", places, nother,
           fmt::join(options.ports, " "));
    fail("{}: none of the {} packets was valid {} with --nsrc {}, so nothing was written", places,
         nother, options.format, options.nsrc);
  }
  warn_of_earlier_run(arguments.output, stats.sequences);
  print_summary(arguments, stats);
}

}  // namespace bifrost::command
