

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/process.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <cmath>
#include <future>
#include <thread>

namespace bifrost::bench {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

Rounds::Rounds(int nround, const std::vector<Measure>& sides) : rounds_(nround) {
  for (std::vector<double>& round : rounds_) {
    for (const Measure& side : sides) round.push_back(side());
  }
}

double Rounds::rate(std::size_t side) const {
  std::vector<double> rates;
  rates.reserve(rounds_.size());
  for (const auto& round : rounds_) rates.push_back(round[side]);
  return median(rates);
}

double Rounds::ratio(std::size_t side, std::size_t baseline) const {
  std::vector<double> ratios;
  ratios.reserve(rounds_.size());
  for (const auto& round : rounds_) ratios.push_back(round[side] / round[baseline]);
  return median(ratios);
}

Result within_limit(const std::string& name, const std::string& unit, double value, double limit) {
  return {name + " (ratio: headroom)", unit, value, "limit", limit, limit / value, 1};
}

double seconds_taken(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double seconds_taken(int nthread, const std::function<void(int)>& work) {
  return seconds_taken([&] {
    std::vector<std::future<void>> threads;
    threads.reserve(nthread);
    for (int i = 0; i < nthread; ++i) {
      // Each on a core of its own, so that a baseline never suffers from the scheduler.
      threads.push_back(std::async(std::launch::async, [&work, i] {
        bind_thread({available_cores()[i % available_cores().size()]});
        work(i);
      }));
    }
    for (std::future<void>& thread : threads) thread.get();
  });
}

double median_seconds(int nrepeat, const std::function<void()>& work) {
  work();
  std::vector<double> seconds(nrepeat);
  for (double& each : seconds) each = seconds_taken(work);
  return median(seconds);
}

CommandRun run_command(std::vector<std::string> arguments, int nthread) {
  arguments.insert(arguments.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  arguments.insert(arguments.end(),
                   {"--threads", std::to_string(nthread), "--device", "cpu", "--json"});
  detail::Finished finished;
  const double seconds = seconds_taken(
      [&] { finished = detail::run_program(arguments, detail::Collect::output_and_errors); });
  if (!finished.succeeded) detail::fail("'bifrost {}' failed: {}", arguments[1], finished.output);
  // Warnings may come before the summary.
  const Value summary = Value::from_json(finished.output.substr(finished.output.rfind("\n{") + 1));
  const Value& peak = find(summary.as_map(), "peak_memory_bytes");
  return {seconds, peak.is_null() ? NAN : peak.as_number() / 1e6};
}

bool wants(const Settings& settings, std::string_view group) {
  return settings.only.empty() || std::ranges::count(settings.only, group) > 0;
}

}  // namespace bifrost::bench
