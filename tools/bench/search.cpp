#include <bifrost/core/header/dispersion.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/ops/delay/delay_sums.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <bifrost/tools/bench/plain_fdmt.hpp>
#include <bifrost/tools/bench/python.hpp>
#include <random>

namespace bifrost::bench {
namespace {

constexpr double lowest_edge_mhz = 1200;
constexpr double band_mhz = 300;
constexpr double spectrum_s = 64e-6;

/// Both kinds of FDMT on one array of noise. Their rates are in millions of its samples a second.
class Transforms {
 public:
  Transforms(Index nchan, Index nsample, Index ndelay, int nthread)
      : step_mhz_(band_mhz / static_cast<double>(nchan)),
        pool_(nthread),
        in_("f32", {nchan, nsample}),
        out_("f32", {ndelay, nsample}),
        plain_(nchan, nsample, ndelay, first_mhz(), step_mhz_),
        ours_(std::make_shared<const detail::DelayPlan>(
            detail::fdmt_graph({.nchan = nchan,
                                .first_freq = first_mhz(),
                                .freq_step = step_mhz_,
                                .rows = {0, ndelay},
                                .latency = ndelay}),
            Space::system, detail::DelayPlan::chunk_for(nsample))) {
    // Whole numbers, so that the order of the additions cannot matter.
    std::minstd_rand random;
    for (float& value : in_.values<float>()) value = static_cast<float>(random() % 256);
    ours_.push(in_, out_, pool_);
    const ArrayView plain = plain_.run(in_, pool_);
    for (const Index row : {Index{0}, ndelay / 3, ndelay - 1}) {
      if (out_.at<float>({row, nsample - 1}) != plain.at<float>({row, nsample - 1 - ndelay + row}))
        detail::fail("the two transforms disagree at a delay of {}", row);
    }
  }

  Measure ours() {
    return [this] { return rate([this] { ours_.push(in_, out_, pool_); }); };
  }
  Measure plain() {
    return [this] { return rate([this] { plain_.run(in_, pool_); }); };
  }

  double dm_of(Index delay) const {
    const double spread =
        std::pow(first_mhz(), -2) - std::pow(first_mhz() + band_mhz - step_mhz_, -2);
    return static_cast<double>(delay) * spectrum_s / (detail::dispersion_constant * spread);
  }

 private:
  double first_mhz() const { return lowest_edge_mhz + step_mhz_ / 2; }
  double rate(const std::function<void()>& work) const {
    return static_cast<double>(in_.size()) / median_seconds(in_.size() < 1 << 26 ? 5 : 1, work) /
           1e6;
  }

  double step_mhz_;
  WorkerPool pool_;
  Array in_;
  Array out_;
  PlainFdmt plain_;
  detail::DelaySums ours_;
};

/// A filterbank of noise in 1024 channels, and the whole command on it.
class NoiseFile {
 public:
  NoiseFile(const Settings& settings, DType dtype)
      : folder_(settings.folder),
        nthread_(settings.nthread),
        nsample_((settings.nblock << 27) / nbyte_of(dtype, {nchan})) {
    constexpr Index nvoltage = 19;
    const double voltage_s = nchan / (band_mhz * 1e6);
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    chain.blocks.simulate(
        {.voltages = false,
         .nchan = nchan,
         .centre_mhz = lowest_edge_mhz + band_mhz / 2,
         .bandwidth_mhz = -band_mhz,
         .duration_s = (static_cast<double>(nsample_) - 0.5) * nvoltage * voltage_s,
         .frame_nsample = nvoltage});
    // No whole number of voltages lasts 64 us.
    chain.views.reinterpret_axis("time", std::nullopt, Scale{1'700'000'000, spectrum_s}, "s");
    chain.blocks.quantize(dtype, 64);
    chain.blocks.write_file({.filename = folder_ / "noise.fil"});
    pipeline.run();
  }

  double duration_s() const { return static_cast<double>(nsample_) * spectrum_s; }
  double rate(double seconds) const {
    return static_cast<double>(nchan * nsample_) / seconds / 1e6;
  }

  /// Returns the seconds from the start of the process to its end.
  double search(double max_dm) {
    const CommandRun run = run_command({"search", folder_ / "noise.fil", "-o", folder_ / "found",
                                        "--max-dm", fmt::format("{}", max_dm)},
                                       nthread_);
    peak_mb = run.peak_mb;
    return run.seconds;
  }

  /// Copies of the file that take no room, for a batch with that many workers.
  Measure batch(const std::string& python, int nworker, int nfile) const {
    std::vector<std::string> arguments{std::to_string(nworker), folder_ / "found"};
    for (int i = 0; i < nfile; ++i) {
      std::error_code is_there;
      std::filesystem::create_hard_link(folder_ / "noise.fil",
                                        arguments.emplace_back(folder_ / fmt::format("{}.fil", i)),
                                        is_there);
    }
    return [this, nfile, seconds = scripted(python, "batch_workers.py", arguments)] {
      return nfile * rate(seconds());
    };
  }

  double peak_mb = 0;

 private:
  static constexpr Index nchan = 1024;

  detail::TemporaryFolder folder_;
  int nthread_;
  Index nsample_;
};

void compare_transforms(Transforms& transforms, const std::string& shape, int nround,
                        const Report& report) {
  const Rounds rounds(nround, {transforms.ours(), transforms.plain()});
  report({"fdmt " + shape, "Msample/s", rounds.rate(0), "level by level", rounds.rate(1),
          rounds.ratio(0, 1), 4});
}

void measure_command(const Settings& settings, Transforms& transforms, DType dtype,
                     const Report& report) {
  NoiseFile file(settings, dtype);
  const Rounds rounds(
      settings.rounds,
      {[&] { return file.rate(file.search(transforms.dm_of(1023))); }, transforms.plain()});
  report({fmt::format("search, {} file, 1024 delays", dtype.name()), "Msample/s", rounds.rate(0),
          "level-by-level FDMT", rounds.rate(1), rounds.ratio(0, 1), 1});
  if (dtype.is_floating()) return;
  const Rounds deep(settings.rounds, {[&] { return file.rate(file.search(2000)); }});
  const double real_time = file.rate(file.duration_s());
  report({"search to DM 2000 at 64 us", "Msample/s", deep.rate(0), "real time", real_time,
          deep.rate(0) / real_time});
  report(within_limit("  memory", "MB", file.peak_mb, 2000));
}

}  // namespace

void measure_batch(const Settings& settings, const Report& report) {
  constexpr int nfile = 6;
  const std::optional<std::string> python = python_with("bifrost.batch, distributed");
  if (!python || available_cores().size() < 2)
    return log(Severity::notice,
               "the batch is left out: it needs two cores, and a Python with the package and Dask");
  const NoiseFile file(settings, "u8");
  const Rounds rounds(settings.rounds,
                      {file.batch(*python, 2, nfile), file.batch(*python, 1, nfile)});
  report({"search on Dask, two workers", "Msample/s", rounds.rate(0), "one worker", rounds.rate(1),
          rounds.ratio(0, 1), 1.7});
}

void measure_search(const Settings& settings, const Report& report) {
  {
    Transforms large(4096, 65536, 2048, settings.nthread);
    compare_transforms(large, "4096 x 65536 x 2048", settings.rounds, report);
  }
  Transforms small(1024, 16384, 1024, settings.nthread);
  compare_transforms(small, "1024 x 16384 x 1024", settings.rounds, report);

  for (const char* dtype : {"f32", "u8"}) measure_command(settings, small, dtype, report);
}

}  // namespace bifrost::bench
