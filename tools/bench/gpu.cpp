#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/bench/python.hpp>

namespace bifrost::bench {
namespace {

constexpr int nrepeat = 8;
constexpr Index nfft = 1024;
constexpr Index nint = 64;
constexpr Index sum_nbyte = nint * nfft * 4;

// Calls are queued back to back, so that the time to launch one hides behind the one before.
Measure queued(double amount, std::function<void()> work) {
  return [amount, work = std::move(work)] {
    return nrepeat * amount / median_seconds(1, [&] {
             for (int i = 0; i < nrepeat; ++i) work();
             synchronize();
           });
  };
}

Array noise(DType dtype, const Shape& shape) {
  const Array array(dtype, shape, Space::cuda);
  const Index rows = shape[0];
  const ArrayView parts =
      array.reinterpreted(dtype.as_real(), {rows, array.size() / rows * dtype.ncomponent()});
  map("x = int((unsigned(i) * 7919U + j) * 2654435761U >> 26) - 32", {{"x", parts}},
      {.axis_names = {"i", "j"}});
  return array;
}

/// An operation with its arrays, which are on the GPU.
struct Prepared {
  Array in;
  std::shared_ptr<Operation> operation;
  Array out;

  template <class... Options>
  Prepared(DType dtype, const Shape& shape, const Options&... options) : in(noise(dtype, shape)) {
    Plan plan(in);
    (extend(plan, options), ...);
    operation = std::make_shared<Operation>(std::move(plan));
    out = (*operation)(in);
  }

  void operator()() const { (*operation)(in, out); }
};

void measure_kernels(const Settings& settings, const Report& report) {
  const Index nbyte = settings.gpu_mib << 20;
  const Array a = noise("f32", {nbyte / 4096, 1024});
  const Array b = noise("f32", a.shape());
  const Measure copying =
      queued(2e-9 * static_cast<double>(nbyte), [&] { detail::strided_copy(a, b); });
  const auto compare = [&](const std::string& name, Index moved_nbyte,
                           const std::function<void()>& work) {
    const Rounds rounds(settings.rounds,
                        {queued(1e-9 * static_cast<double>(moved_nbyte), work), copying});
    report({"GPU " + name, "GB/s", rounds.rate(0), "device-to-device copy", rounds.rate(1),
            rounds.ratio(0, 1), 0.8});
  };
  const auto compare_operation = [&](const std::string& name, const Prepared& work) {
    compare(name, work.in.nbyte() + work.out.nbyte(), work);
  };

  const Shape floats{nbyte / 4 / 65536, 64, 1024};
  const Shape pairs{nbyte / 16 / 65536, 64, 1024, 2};
  compare_operation("unpack ci8 to cf32", {"ci8", pairs, UnpackOptions{"cf32"}});
  compare_operation("quantize f32 to i8", {"f32", floats, QuantizeOptions{"i8"}});
  compare_operation("transpose", {"f32", floats, TransposeOptions{{0, 2, 1}}});
  compare_operation("reverse", {"f32", floats, ReverseOptions{{2}}});
  compare_operation("fftshift", {"f32", floats, FftShiftOptions{{2}}});
  compare_operation("detect stokes", {"cf32", pairs, DetectOptions{"stokes", 3}});
  compare_operation("reduce along rows", {"f32", floats, ReduceOptions{2}});
  compare_operation("reduce down columns", {"f32", floats, ReduceOptions{1}});
  compare_operation("detect and sum",
                    {"cf32", pairs, DetectOptions{"stokes_i", 3}, ReduceOptions{1}});
  const Array c = noise("f32", a.shape());
  compare("map c = a + b", 3 * nbyte, [&] { map("c = a + b", {{"a", a}, {"b", b}, {"c", c}}); });
}

/// Hands on pinned memory as it is, as a network card's transfers would.
class PinnedSource final : public SourceBlock {
 public:
  PinnedSource(Index gulp_nframe, Index ngulp) : gulp_nframe_(gulp_nframe), ngulp_(ngulp) {}

  std::optional<Space> output_space() const override { return Space::cuda_host; }

  std::optional<Header> next_sequence() override {
    if (std::exchange(begun_, true)) return std::nullopt;
    return Header{.dtype = "ci8",
                  .axes = {{"time"}, {"fine_time", nfft}, {"pol", 2}},
                  .gulp_nframe = gulp_nframe_};
  }

  Index on_data(WriteGulp& out) override {
    if (out.first_frame() == 0) start = std::chrono::steady_clock::now();
    return out.first_frame() < gulp_nframe_ * ngulp_ ? out.nframe() : 0;
  }

  std::chrono::steady_clock::time_point start;

 private:
  Index gulp_nframe_;
  Index ngulp_;
  bool begun_ = false;
};

// From the first gulp to the last spectrum on the host.
double streaming_seconds(Index gulp_nbyte, Index ngulp) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  const PinnedSource& source = chain.add<PinnedSource>(gulp_nbyte / sum_nbyte * nint, ngulp);
  chain.blocks.copy(Space::cuda);
  chain.blocks.fft({.axes = {"fine_time"}, .apply_fftshift = true});
  chain.blocks.detect("stokes_i");
  chain.blocks.accumulate(nint);
  chain.blocks.copy(Space::cuda_host);
  std::chrono::steady_clock::time_point end;
  chain.sink([&](const ReadGulp&) { end = std::chrono::steady_clock::now(); });
  pipeline.run();
  return std::chrono::duration<double>(end - source.start).count();
}

void measure_streaming(const Settings& settings, const Report& report) {
  const Index gulp_nbyte = std::max<Index>(1, settings.gpu_mib / 4) * sum_nbyte;
  const Index ngulp = std::min<Index>(128, 4 * settings.gpu_mib);
  const double gulp_msample = static_cast<double>(gulp_nbyte) / 2e6;
  const Array pinned("u8", {gulp_nbyte}, Space::cuda_host);
  const Array device("u8", {gulp_nbyte}, Space::cuda);
  const Rounds rounds(settings.rounds,
                      {[&] {
                         return gulp_msample * static_cast<double>(ngulp) /
                                streaming_seconds(gulp_nbyte, ngulp);
                       },
                       queued(gulp_msample, [&] { detail::queue_copy(pinned, device); })});
  report({"GPU spectrometer, from the host", "Msample/s", rounds.rate(0), "pinned upload",
          rounds.rate(1), rounds.ratio(0, 1), 0.9});
}

void measure_resident(const Settings& settings, const Report& report) {
  // CuPy's temporaries take about 16 times the voltages.
  const Index nsum = (settings.gpu_mib << 20) / 4 / sum_nbyte;
  const Prepared work("ci8", {nsum, nint, nfft, 2}, FftOptions{.axes = {2}, .apply_fftshift = true},
                      DetectOptions{"stokes_i", 3}, ReduceOptions{1});
  std::vector<Measure> sides{queued(static_cast<double>(work.in.size()) / 1e6, work)};
  const auto python = python_with("cupy");
  if (python) {
    sides.push_back(scripted(*python, "cupy_spectrometer.py",
                             {std::to_string(nsum), std::to_string(nint), std::to_string(nfft),
                              std::to_string(nrepeat)}));
  } else {
    log(Severity::notice, "CuPy is left out: install it for python3 to compare with it");
  }
  const Rounds rounds(settings.rounds, sides);
  const std::string name = "GPU spectrometer, data resident";
  report(python ? Result{name, "Msample/s", rounds.rate(0), "CuPy", rounds.rate(1),
                         rounds.ratio(0, 1), 3}
                : Result{name, "Msample/s", rounds.rate(0)});
}

void measure_filter_bank(const Settings& settings, const Report& report) {
  const Shape shape{(settings.gpu_mib << 20) / 4 / sum_nbyte * nint, nfft, 2};
  const auto spectrometer = [&](const Shape& in, const auto&... front) {
    const Prepared work("ci8", in, front..., FftOptions{.axes = {1}, .apply_fftshift = true},
                        DetectOptions{"stokes_i", 2}, ReduceOptions{0, nint});
    return queued(static_cast<double>(shape.product()) / 1e6, work);
  };
  const Rounds rounds(
      settings.rounds,
      {spectrometer({shape[0] + 3, nfft, 2}, PolyphaseOptions{4, 1}), spectrometer(shape)});
  report({"GPU filter bank, 4 taps", "Msample/s", rounds.rate(0), "plain spectrometer",
          rounds.rate(1), rounds.ratio(0, 1), 0.5});
}

}  // namespace

void measure_gpu(const Settings& settings, const Report& report) {
  if (gpu_count() == 0) {
    return log(Severity::notice,
               "the GPU's figures are left out, because " + detail::cuda::runtime().absence);
  }
  log(Severity::notice, "the GPU's figures are from " + gpu_info(0).name);
  measure_kernels(settings, report);
  measure_streaming(settings, report);
  measure_resident(settings, report);
  measure_filter_bank(settings, report);
  measure_antennas(settings, Space::cuda, report);
  measure_gpu_arrays(settings, report);
}

}  // namespace bifrost::bench
