#include <fftw3.h>

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/process.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/bench/baselines.hpp>
#include <bifrost/tools/bench/python.hpp>
#include <random>

namespace bifrost::bench {
namespace {

class FftwLoop {
 public:
  FftwLoop(Index nfft, Index batch, int nthread) : batch_nsample_(nfft * batch), buffers_(nthread) {
    for (Array& buffer : buffers_) buffer = Array("cf32", {2, batch_nsample_ + padding});
    const int length = static_cast<int>(nfft);
    plan_.reset(
        fftwf_plan_many_dft(1, &length, static_cast<int>(batch), row(0, 0), nullptr, 1, length,
                            row(0, 1), nullptr, 1, length, FFTW_FORWARD, FFTW_MEASURE),
        fftwf_destroy_plan);
    std::minstd_rand random(std::random_device{}());
    for (const Array& buffer : buffers_) {
      for (float& value : buffer.values<float>()) value = static_cast<float>(random() % 256);
    }
  }

  double rate(Index nsample) const {
    const int nthread = static_cast<int>(buffers_.size());
    const Index count = std::max<Index>(1, nsample / batch_nsample_ / nthread);
    const double seconds = seconds_taken(nthread, [&](int thread) {
      fftwf_complex* in = row(thread, 0);
      fftwf_complex* out = row(thread, 1);
      for (Index i = 0; i < count; ++i) fftwf_execute_dft(plan_.get(), in, out);
    });
    return static_cast<double>(count * batch_nsample_ * nthread) / seconds / 1e6;
  }

 private:
  // Keeps input and output out of each other's cache sets.
  static constexpr Index padding = 40;

  fftwf_complex* row(int thread, Index which) const {
    return reinterpret_cast<fftwf_complex*>(&buffers_[thread].at<float>({which, 0}));
  }

  Index batch_nsample_;
  std::vector<Array> buffers_;
  std::shared_ptr<fftwf_plan_s> plan_;
};

}  // namespace

Measure fftw_alone(Index nfft, Index nsample, int nthread) {
  std::optional<FftwLoop> best;
  double best_rate = 0;
  for (Index batch = std::max<Index>(1, 256 / nfft); !best || batch * nfft <= 8192; batch *= 2) {
    FftwLoop candidate(nfft, batch, nthread);
    const double rate = std::max(candidate.rate(nsample / 16), candidate.rate(nsample / 16));
    if (rate <= best_rate) continue;
    best_rate = rate;
    best = std::move(candidate);
  }
  return [loop = *best, nsample] { return loop.rate(nsample); };
}

Measure reading_alone(const std::filesystem::path& file, int nthread) {
  return [file, nthread] {
    constexpr Index chunk = 128 << 10;
    const detail::InputFile input(file);
    const Index share = input.size() / chunk / nthread;
    const double seconds = seconds_taken(nthread, [&](int thread) {
      const Array buffer("u8", {chunk});
      for (Index i = 0; i < share; ++i)
        input.read((thread * share + i) * chunk, chunk, buffer.data());
    });
    return static_cast<double>(share * nthread * chunk) / 2 / seconds / 1e6;
  };
}

std::optional<Measure> gnuradio(const std::filesystem::path& file, Index nfft, Index nint) {
  constexpr std::string_view name = "gnuradio_spectrometer.py";
  const std::optional<std::string> python = python_with("gnuradio.gr");
  if (!python) return std::nullopt;
  const std::string points = std::to_string(nfft);
  const std::string sums = std::to_string(nint);
  const detail::Finished tuning =
      detail::run_program({*python, "-c", script(name), file, points, sums, "tune"});
  if (!tuning.succeeded) detail::fail("the baseline {} failed", name);
  return scripted(*python, name, {file, points, sums, std::string(detail::trim(tuning.output))});
}

}  // namespace bifrost::bench
