#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/tools/bench/baselines.hpp>

namespace bifrost::bench {
namespace {

namespace fs = std::filesystem;

// The blocks of the Breakthrough Listen recorders: 128 MiB.
constexpr Index nchan = 64;
constexpr Index block_nsample = 524288;
constexpr double most_memory_mb = 600;
constexpr const char* unit = "Msample/s";

class TestFile {
 public:
  explicit TestFile(const Settings& settings) : settings_(settings), folder_(settings.folder) {}

  fs::path path() const { return folder_ / "voltages.raw"; }
  Index channel_nsample() const { return settings_.nblock * block_nsample; }
  Index nsample() const { return channel_nsample() * nchan * 2; }

  void create() const {
    run_command({"simulate", "-o", path(), "--nchan", std::to_string(nchan), "--bandwidth",
                 std::to_string(nchan), "--block-samples", std::to_string(block_nsample),
                 "--duration", fmt::format("{}e-6", channel_nsample())},
                settings_.nthread);
  }

  /// The whole process, from its start until its output is on disk.
  Measure spectrometer(Index nfft, Index nint, bool fuse = true, Index ntap = 1) {
    return [this, nfft, nint, fuse, ntap] {
      const fs::path output = folder_ / "spectra.fil";
      std::vector<std::string> arguments{"spectrometer", path(),
                                         "-o",           output,

                                         "--nfft",       std::to_string(nfft),
                                         "--nint",       std::to_string(nint),
                                         "--taps",       std::to_string(ntap)};
      if (!fuse) arguments.emplace_back("--no-fuse");
      const auto [seconds, peak_mb] = run_command(arguments, settings_.nthread);
      fs::remove(output);
      if (fuse) peak_mb_ = std::max(peak_mb_, peak_mb);
      const Index used = (channel_nsample() / nfft - ntap + 1) / nint * nint * nfft;
      return static_cast<double>(used * nchan * 2) / seconds / 1e6;
    };
  }

  double peak_mb() const { return peak_mb_; }

 private:
  const Settings& settings_;
  detail::TemporaryFolder folder_;
  double peak_mb_ = 0;
};

void measure_main_job(const Settings& settings, TestFile& file, const Report& report) {
  const Rounds rounds(settings.rounds, {file.spectrometer(1024, 64),
                                        fftw_alone(1024, file.nsample(), settings.nthread),
                                        file.spectrometer(1024, 64, false)});
  report({"spectrometer 1024 x 64", unit, rounds.rate(0), "FFTW alone", rounds.rate(1),
          rounds.ratio(0, 1), 0.8});
  report({"  with fusion off", unit, rounds.rate(2), "FFTW alone", rounds.rate(1),
          rounds.ratio(2, 1)});
  report({"  peak memory (ratio: headroom)", "MB", file.peak_mb(), "limit", most_memory_mb,
          most_memory_mb / file.peak_mb(), 1});
}

void measure_taps(const Settings& settings, TestFile& file, const Report& report) {
  const Rounds rounds(settings.rounds,
                      {file.spectrometer(1024, 64, true, 4), file.spectrometer(1024, 64)});
  report({"filter bank 1024 x 64, 4 taps", unit, rounds.rate(0), "plain spectrometer",
          rounds.rate(1), rounds.ratio(0, 1), 0.5});
}

void measure_gnuradio(const Settings& settings, TestFile& file, const Report& report) {
  const std::optional<Measure> baseline = gnuradio(file.path(), 1024, 64);
  if (!baseline)
    return log(Severity::notice,
               "GNU Radio is left out: install the package gnuradio to compare with it");
  const Rounds rounds(settings.rounds, {file.spectrometer(1024, 64), *baseline});
  report({"spectrometer 1024 x 64", unit, rounds.rate(0), "GNU Radio", rounds.rate(1),
          rounds.ratio(0, 1), 7});
}

void measure_size(const Settings& settings, TestFile& file, Index nfft, Index nint,
                  const Report& report) {
  constexpr double fftw_target = 0.6;
  constexpr double reading_target = 0.5;
  nint = std::min(nint, file.channel_nsample() / nfft);
  const Rounds rounds(settings.rounds, {file.spectrometer(nfft, nint),
                                        fftw_alone(nfft, file.nsample(), settings.nthread),
                                        reading_alone(file.path(), settings.nthread)});
  // The target is whichever of the two is lower.
  const bool by_fftw = fftw_target * rounds.rate(1) <= reading_target * rounds.rate(2);
  report({fmt::format("spectrometer {} x {}", nfft, nint), unit, rounds.rate(0), "FFTW alone",
          rounds.rate(1), rounds.ratio(0, 1), by_fftw ? fftw_target : 0});
  report({"  the same", unit, rounds.rate(0), "reading the file", rounds.rate(2),
          rounds.ratio(0, 2), by_fftw ? 0 : reading_target});
}

}  // namespace

void measure_spectrometer(const Settings& settings, const Report& report) {
  TestFile file(settings);
  file.create();
  if (wants(settings, "spectrometer")) measure_main_job(settings, file, report);
  if (wants(settings, "antennas")) measure_taps(settings, file, report);
  if (wants(settings, "gnuradio")) measure_gnuradio(settings, file, report);
  if (!wants(settings, "sizes")) return;
  measure_size(settings, file, 8, 128, report);
  measure_size(settings, file, 65536, 64, report);
  measure_size(settings, file, 1048576, 51, report);
}

}  // namespace bifrost::bench
