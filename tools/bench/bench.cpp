#include <fmt/format.h>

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

struct Group {
  std::vector<std::string> names;
  void (*measure)(const bench::Settings& settings, const bench::Report& report);
};

std::vector<Group> groups() {
  using namespace bench;
  return {{{"spectrometer", "sizes", "gnuradio", "antennas"}, measure_spectrometer},
          {{"rings"}, measure_rings},
          {{"shared"}, measure_shared_rings},
          {{"ranks"}, measure_ranks},
          {{"status"}, measure_status},
          {{"capture"}, measure_capture},
          {{"search"}, measure_search},
          {{"antennas"},
           [](const Settings& settings, const Report& report) {
             measure_antennas(settings, Space::system, report);
           }},
          {{"files"}, measure_files},
          {{"scaling"}, measure_scaling},
          {{"fibre"}, measure_fibre},
          {{"python"}, measure_python},
          {{"batch"}, measure_batch},
          {{"arrays"}, measure_arrays},
          {{"gpu"}, measure_gpu},
          // Last, because it leaves the process without the user's cache.
          {{"map"}, measure_map}};
}

}  // namespace

std::vector<std::string> bench_groups() {
  std::vector<std::string> names;
  for (const Group& group : groups()) {
    for (const std::string& name : group.names) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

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
  for (const Group& group : groups()) {
    const auto is_wanted = [&](const std::string& name) { return bench::wants(settings, name); };
    if (std::ranges::any_of(group.names, is_wanted)) group.measure(settings, report);
  }
  if (settings.json) fmt::print("{}\n", Value(results).to_json(2));
}

}  // namespace bifrost::command
