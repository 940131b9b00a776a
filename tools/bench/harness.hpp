#pragma once

#include <bifrost/tools/command/commands.hpp>
#include <functional>

namespace bifrost::bench {

/// One side of a comparison. Each call does the work once, and returns its rate.
using Measure = std::function<double()>;

/// The rates of several sides, taken in turn in each round so that all see the same machine.
class Rounds {
 public:
  Rounds(int nround, const std::vector<Measure>& sides);

  double rate(std::size_t side) const;
  /// The median over the rounds.
  double ratio(std::size_t side, std::size_t baseline) const;

 private:
  std::vector<std::vector<double>> rounds_;
};

struct Result {
  std::string name;
  std::string unit;
  double ours = 0;
  std::string baseline_name{};
  double baseline = 0;
  double ratio = 0;
  /// The least ratio that will do; 0 for a figure that is only shown.
  double target = 0;
};

using Report = std::function<void(const Result&)>;

/// For a figure that must stay below a limit.
Result within_limit(const std::string& name, const std::string& unit, double value, double limit);

double seconds_taken(const std::function<void()>& work);
/// Runs `work(i)` on `nthread` threads at once.
double seconds_taken(int nthread, const std::function<void(int)>& work);

/// After one call that is not timed.
double median_seconds(int nrepeat, const std::function<void()>& work);

struct CommandRun {
  /// From the start of the process to its end.
  double seconds = 0;
  double peak_mb = 0;
};

/// Runs one of our subcommands on the CPU, in a process of its own. Throws if it fails.
CommandRun run_command(std::vector<std::string> arguments, int nthread);

/// Its `nthread` is never 0.
using Settings = command::BenchArguments;
bool wants(const Settings& settings, std::string_view group);

void measure_spectrometer(const Settings& settings, const Report& report);
void measure_rings(const Settings& settings, const Report& report);
void measure_shared_rings(const Settings& settings, const Report& report);
void measure_ranks(const Settings& settings, const Report& report);
void measure_status(const Settings& settings, const Report& report);
void measure_capture(const Settings& settings, const Report& report);
void measure_search(const Settings& settings, const Report& report);
/// The correlator and the beamformer: on the CPU, or for `cuda` on a GPU.
void measure_antennas(const Settings& settings, Space space, const Report& report);
void measure_files(const Settings& settings, const Report& report);
void measure_scaling(const Settings& settings, const Report& report);
void measure_fibre(const Settings& settings, const Report& report);
void measure_map(const Settings& settings, const Report& report);
void measure_arrays(const Settings& settings, const Report& report);
void measure_gpu_arrays(const Settings& settings, const Report& report);
void measure_python(const Settings& settings, const Report& report);
void measure_batch(const Settings& settings, const Report& report);
void measure_gpu(const Settings& settings, const Report& report);

// What those have other processes do. Each prints what it measures.
void play_shared_part(const std::string& part);
void play_ranks_part(const std::string& part);

}  // namespace bifrost::bench
