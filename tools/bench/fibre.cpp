#include <fmt/format.h>

#include <bifrost/blocks/das/npy_files.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/tools/bench/python.hpp>
#include <fstream>
#include <random>

namespace bifrost::bench {
namespace {

constexpr const char* noise_log_graph = R"({"command_list": [
  {"name": "to_gpu", "uid": 1, "in_uid": 0},
  {"name": "fft", "uid": 2, "in_uid": 1},
  {"name": "multiple_calcs", "uid": 3, "in_uid": 2, "func": "te_from_fft",
   "low_freq": [200, 600, 1000], "high_freq": [-1, -1, -1]},
  {"name": "from_gpu", "uid": 4, "in_uid": 3},
  {"name": "rms_from_fft", "uid": 5, "in_uid": 2, "low_freq": 0, "high_freq": -1},
  {"name": "from_gpu", "uid": 6, "in_uid": 5},
  {"name": "write_witsml", "uid": 7, "in_uid": 4, "gather_uids": [6], "directory_out": "fbe",
   "data_style": "NoiseLog", "low_freq": [200, 600, 1000], "high_freq": [-1, -1, -1]}]})";

/// A folder of chunks of noise, with the graph of a noise log.
class NoiseLog {
 public:
  explicit NoiseLog(const Settings& settings) : folder_(settings.folder) {
    const Array samples("f32", {nlocus, nsample});
    std::minstd_rand random(std::random_device{}());
    std::ranges::generate(
        samples.values<float>(),
        [&, normal = std::normal_distribution<float>()]() mutable { return normal(random); });
    std::filesystem::create_directory(folder_ / "in");
    for (int i = 0; i < nchunk; ++i) das::save_npy(chunk(i), samples);
    std::ofstream(folder_ / "graph.json") << noise_log_graph;
    std::ofstream(folder_ / "system.json") << fmt::format(
        R"({{"in_directory": "in", "out_directory": "out", "config": "graph.json", "prf": {}}})",
        nsample);
  }

  /// The whole process.
  double ours() {
    std::filesystem::remove_all(folder_ / "out");
    CommandRun run;
    seconds_taken(1, [&](int) { run = run_command({"das", folder_ / "system.json"}, 1); });
    peak_mb = run.peak_mb;
    return rate(run.seconds / nchunk);
  }

  /// One chunk, whose log must agree with ours.
  Measure theirs(const std::string& python, const std::string& side) const {
    return [measure = scripted(python, "fibre_noise_log.py", {side, folder_.path(), chunk(0)})] {
      double seconds = 0;
      seconds_taken(1, [&](int) { seconds = measure(); });
      return rate(seconds);
    };
  }

  double peak_mb = 0;

 private:
  static constexpr Index nlocus = 2000;
  static constexpr Index nsample = 10'000;
  static constexpr int nchunk = 12;

  static double rate(double seconds) { return nlocus * nsample / seconds / 1e6; }
  std::string chunk(int number) const {
    return folder_ / fmt::format("in/{}.npy", 1'700'000'000 + number);
  }

  detail::TemporaryFolder folder_;
};

}  // namespace

void measure_fibre(const Settings& settings, const Report& report) {
  NoiseLog noise_log(settings);
  noise_log.ours();
  const auto compare = [&](const std::string& side, const char* title, const std::string& probe,
                           double target) {
    const std::optional<std::string> python = python_with(probe);
    if (!python)
      return log(Severity::notice, fmt::format("no Python has {}, so that is left out", title));
    const Rounds rounds(settings.rounds,
                        {[&] { return noise_log.ours(); }, noise_log.theirs(*python, side)});
    report({"noise log, one core", "Msample/s", rounds.rate(0), title, rounds.rate(1),
            rounds.ratio(0, 1), target});
  };
  compare("distpy", "distpy", "distpy", 10);
  // Older ones transform only in double precision.
  compare("numpy", "NumPy 2", "numpy._core.strings", 0);
  report(within_limit("  memory", "MB", noise_log.peak_mb, 200));
}

}  // namespace bifrost::bench
