// Whether ten times the input takes ten times the time, and the same memory.

#include <fmt/format.h>

#include <bifrost/core/host/files.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <sstream>

namespace bifrost::bench {
namespace scaling {
namespace {

constexpr int factor = 10;

/// Commands, in which {0} is the size of the input. They run in a folder of their own.
struct Job {
  std::string name;
  Index size;
  std::vector<std::string> preparations;
  std::string command;
};

std::vector<Job> jobs() {
  const std::string voltages = "simulate --nchan 16 --bandwidth 16 --duration {0} ";
  const std::string spectra =
      "simulate -o in.fil --nchan 256 --bandwidth 256 --tsamp 1e-4 --nbits 8 --duration {0}";
  const std::string packets = voltages + "--format spead_1024 --loss 0.02 --speed 0 -o in.bin";
  const std::string capture = "capture --format spead --packets in.bin -o ";
  const std::string scan =
      "simulate --nchan 2 --bandwidth 2 --block-samples 1000 --duration {0}e-3 --blocks-per-file 1 "
      "-o scan.raw";
  return {
      {"spectrometer",
       1,
       {voltages + "-o in.raw"},
       "spectrometer in.raw -o x.fil --nfft 64 --nint 64"},
      {"search", 40, {spectra}, "search in.fil -o found --max-dm 100"},
      {"fold", 40, {spectra}, "fold in.fil -o x.json --period 0.1 --dm 50"},
      {"convert to PSRFITS", 20, {spectra}, "convert in.fil -o x.fits"},
      {"capture, 2% lost", 1, {packets}, capture + "x.dada"},
      {"reading its gaps", 1, {packets, capture + "in.dada"}, "convert in.dada -o x.bf"},
      {"joining files", 500, {scan}, "convert scan.* -o x.dada"},
      {"a sequence for each file", 300, {scan}, "run each.yaml"},
  };
}

class Input {
 public:
  Input(const Job& job, Index size, const Settings& settings)
      : folder_(settings.folder), size_(size), nthread_(settings.nthread) {
    detail::write_whole(
        folder_ / "each.yaml",
        "blocks: [read_file: {filenames: scan.*, join: false}, write_npy: {path: out}]");
    for (const std::string& command : job.preparations) run(command);
  }

  CommandRun run(const std::string& command) const {
    namespace fs = std::filesystem;
    std::vector<std::string> arguments;
    std::istringstream words(fmt::format(fmt::runtime(command), size_));
    for (std::string word; words >> word;) {
      if (word != "scan.*") arguments.push_back(word);
      for (Index i = 0; word == "scan.*" && i < size_; ++i)
        arguments.push_back(fmt::format("scan.{:04}.raw", i));
    }
    const auto go_back = [](const fs::path* folder) {
      std::error_code gone;
      fs::current_path(*folder, gone);
    };
    const fs::path home = fs::current_path();
    const std::unique_ptr<const fs::path, decltype(go_back)> visit(&home, go_back);
    fs::current_path(folder_.path());
    return run_command(arguments, nthread_);
  }

 private:
  detail::TemporaryFolder folder_;
  Index size_;
  int nthread_;
};

}  // namespace
}  // namespace scaling

void measure_scaling(const Settings& settings, const Report& report) {
  using namespace scaling;
  constexpr double target = 0.8;
  for (const Job& job : jobs()) {
    const std::array<Input, 2> inputs{Input(job, job.size, settings),
                                      Input(job, factor * job.size, settings)};
    std::array<double, 2> peaks{};
    const auto side = [&](std::size_t which) -> Measure {
      return [&, which] {
        const CommandRun run = inputs.at(which).run(job.command);
        peaks.at(which) = std::max(peaks.at(which), run.peak_mb);
        return 1e3 * run.seconds;
      };
    };
    const Rounds rounds(std::min(3, settings.rounds), {side(0), side(1)});
    report({job.name + ", 10x", "ms", rounds.rate(1), "10 runs of a tenth", factor * rounds.rate(0),
            factor * rounds.ratio(0, 1), target});
    report({"  its memory", "MB", peaks[1], "with a tenth", peaks[0], peaks[0] / peaks[1], target});
  }
}

}  // namespace bifrost::bench
