#include <fmt/core.h>

#include <bifrost/tools/bench/harness.hpp>

namespace bifrost::command {
namespace {

constexpr std::string_view row = "{:<34}{:>8} {:<11}{:<22}{:>8}{:>8}  {}\n";

void print_row(const bench::Result& result) {
  const std::string verdict =
      result.target == 0
          ? ""
          : fmt::format("{:g}x {}", result.target, result.ratio >= result.target ? "met" : "SHORT");
  const bool compared = !result.baseline_name.empty();
  fmt::print(row, result.name, fmt::format("{:.0f}", result.ours), result.unit,
             result.baseline_name, compared ? fmt::format("{:.0f}", result.baseline) : "",
             compared ? fmt::format("{:.2f}x", result.ratio) : "", verdict);
  std::fflush(stdout);
}

Value as_value(const bench::Result& result) {
  return Value::Map{{"name", result.name},
                    {"unit", result.unit},
                    {"ours", result.ours},
                    {"baseline_name", result.baseline_name},
                    {"baseline", result.baseline},
                    {"ratio", result.ratio},
                    {"target", result.target == 0 ? Value() : result.target}};
}

}  // namespace

void bench(const BenchArguments& arguments) {
  if (arguments.part.starts_with("shared")) return bench::play_shared_part(arguments.part);
  if (!arguments.part.empty()) return bench::play_ranks_part(arguments.part);
  bench::Settings settings = arguments;
  if (settings.nthread == 0) settings.nthread = static_cast<int>(available_cores().size());
  if (!settings.json) {
    fmt::print("{} threads; medians of {} interleaved rounds\n\n", settings.nthread,
               settings.rounds);
    fmt::print(row, "", "ours", "", "baseline", "", "ratio", "target");
  }
  Value::List results;
  const bench::Report report = [&](const bench::Result& result) {
    results.push_back(as_value(result));
    if (!settings.json) print_row(result);
  };
  bench::measure_spectrometer(settings, report);
  if (bench::wants(settings, "rings")) bench::measure_rings(settings, report);
  if (bench::wants(settings, "shared")) bench::measure_shared_rings(settings, report);
  if (bench::wants(settings, "ranks")) bench::measure_ranks(settings, report);
  if (bench::wants(settings, "status")) bench::measure_status(settings, report);
  if (bench::wants(settings, "capture")) bench::measure_capture(settings, report);
  if (bench::wants(settings, "search")) bench::measure_search(settings, report);
  if (bench::wants(settings, "antennas")) bench::measure_antennas(settings, Space::system, report);
  if (bench::wants(settings, "files")) bench::measure_files(settings, report);
  if (bench::wants(settings, "fibre")) bench::measure_fibre(settings, report);
  if (bench::wants(settings, "python")) bench::measure_python(settings, report);
  if (bench::wants(settings, "batch")) bench::measure_batch(settings, report);
  if (bench::wants(settings, "arrays")) bench::measure_arrays(settings, report);
  if (bench::wants(settings, "gpu")) bench::measure_gpu(settings, report);
  // Last, because it leaves the process without the user's cache.
  if (bench::wants(settings, "map")) bench::measure_map(settings, report);
  if (settings.json) fmt::print("{}\n", Value(results).to_json(2));
}

}  // namespace bifrost::command
