#include <bifrost/bifrost.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/host_compiler.hpp>
#include <bifrost/tools/doctor/findings.hpp>
#include <bifrost/tools/doctor/streamed.hpp>
#include <random>

namespace bifrost::doctor {
namespace {

namespace cuda = detail::cuda;

Finding describe(int gpu) {
  const GpuInfo info = gpu_info(gpu);
  const std::string cores = detail::read_whole(
      fmt::format("/sys/bus/pci/devices/{}/local_cpulist", detail::lower_case(info.pci_id)));
  return {fmt::format("GPU {}", gpu),
          fmt::format("{}, sm_{}, {}, at {}{}{}", info.name, info.architecture,
                      detail::format_bytes(info.memory_nbyte), info.pci_id,
                      cores.empty() ? "" : ", near cores ", detail::trim(cores))};
}

using Work = std::function<Array(const ArrayView&)>;

struct Trial {
  const char* name;
  DType dtype;
  Shape shape;
  Work work;
  /// Relative to the largest result.
  double tolerance = 0;
};

template <class... Options>
Work plan_of(Options... options) {
  return [=](const ArrayView& in) {
    Plan plan(in);
    (extend(plan, options), ...);
    return Operation(std::move(plan))(in);
  };
}

Work block_of(const char* type, const Value::Map& arguments) {
  return [=](const ArrayView& in) {
    return streamed_through(in, [&](BlockChainer& chain) { chain.add(type, arguments); });
  };
}

Array mapped(const ArrayView& in) {
  const Array out("cf32", in.shape(), in.space());
  map("out = exp(Complex32(0, in.real / 16.0F)) * in", {{"out", out}, {"in", in}});
  return out;
}

Array sorted_by_direction(const ArrayView& in) {
  return streamed_through(in, [](BlockChainer& chain) {
    chain.views.split_axis("time", 70, "fine_time");
    chain.blocks.fk_filter({.space_axis = "freq", .direction = "up"});
  });
}

Array multiplied(const ArrayView& in) {
  const Array out("cf32", {in.shape()[0], in.shape()[1], in.shape()[1]}, in.space());
  matmul(in, in.transposed({0, 2, 1}), out, {.conjugate_b = true});
  return out;
}

// The array serves as kernels, and its first entries as values.
Array gridded(const ArrayView& in) {
  const Index nvis = in.shape()[0];
  const Array corners("i32", {2, nvis});
  std::ranges::generate(corners.values<std::int32_t>(),
                        [next = 0]() mutable { return (next += 7) % 37 - 3; });
  const Array grid("cf32", {32, 32}, in.space());
  romein(in.restrided({nvis}, {1}), corners, in, grid);
  return grid;
}

Value five_antennas() {
  return Value::from_json(
      "[[0, 0, 0], [1, 0.2, 0.1], [-0.4, 1.3, 0], [0.7, -1, -0.1], [-1.2, -0.5, 0.2]]");
}

Work after_correlate(const char* type, const Value::Map& arguments) {
  return [=](const ArrayView& in) {
    return streamed_through(in, [&](BlockChainer& chain) {
      chain.blocks.correlate({100});
      chain.add(type, arguments);
    });
  };
}

std::vector<Trial> antenna_trials(double rounding) {
  const Shape inputs{2100, 3, 5, 2};
  return {
      {"fir", "ci8", inputs, block_of("fir", {{"coeffs", Value::List{1, -2, 0.5}}, {"decim", 2}}),
       rounding},
      {"polyphase", "ci8", {30, 64, 2}, plan_of(PolyphaseOptions{4, 1}), rounding},
      {"correct", "ci8", inputs,
       block_of("correct", {{"delays_s", Value::List{0, 1.3e-5, -2.1e-5, 1e-9, 0}}}), rounding},
      {"matmul", "cf32", {3, 37, 50}, multiplied, rounding},
      {"correlate", "ci8", inputs, block_of("correlate", {{"nframe_per_integration", 1050}})},
      {"convert_visibilities", "ci4", inputs,
       after_correlate("convert_visibilities", {{"fmt", "storage"}})},
      {"beamform", "ci8", inputs,
       block_of("beamform",
                {{"antennas", five_antennas()}, {"azel", Value::from_json("[[0, 90], [40, 30]]")}}),
       rounding},
      {"romein", "cf32", {200, 5, 5}, gridded, rounding},
      {"image",
       "ci8",
       {200, 3, 5, 2},
       after_correlate("image", {{"antennas", five_antennas()}, {"fov_deg", 60}, {"npix", 48}}),
       1e-3},
  };
}

std::vector<Trial> trials() {
  constexpr double rounding = 2e-5;
  const Shape voltages{6, 40, 256, 2};
  const FftOptions channelise{.axes = {2}, .apply_fftshift = true};
  std::vector<Trial> all{
      {"copy", "ci4", {301, 77}, [](const ArrayView& in) { return Array(in.slice(1, 3, 70, 2)); }},
      {"unpack", "i2", {50, 1024}, plan_of(UnpackOptions{})},
      {"quantize", "f32", {100'001}, plan_of(QuantizeOptions{"i4", 0.25})},
      {"transpose", "f32", {3, 130, 201}, plan_of(TransposeOptions{{0, 2, 1}})},
      {"reverse", "i16", {77, 300}, plan_of(ReverseOptions{{1}})},
      {"slice", "cf32", {77, 300}, plan_of(SliceOptions{1, 5, 290, 3})},
      {"fftshift", "f32", {77, 301}, plan_of(FftShiftOptions{{0, 1}})},
      {"fft, complex", "ci8", voltages, plan_of(channelise), rounding},
      {"fft, inverse, 3 axes",
       "cf64",
       {5, 12, 9, 16},
       plan_of(FftOptions{.axes = {1, 2, 3}, .inverse = true}),
       1e-12},
      {"fft, from real", "i16", {30, 1000}, plan_of(FftOptions{.axes = {1}}), rounding},
      {"fft, to real",
       "cf32",
       {30, 129},
       plan_of(FftOptions{.axes = {1}, .real_output = true}),
       rounding},
      {"detect", "ci8", voltages, plan_of(DetectOptions{"stokes", 3})},
      {"reduce, sum", "f32", {20, 5000}, plan_of(ReduceOptions{1}), rounding},
      {"reduce, max", "i16", {600, 96}, plan_of(ReduceOptions{0, 300, "max"})},
      {"accumulate", "ci8", {64, 1000}, plan_of(AccumulateOptions{16})},
      {"scrunch", "i8", {64, 1000}, plan_of(ScrunchOptions{4})},
      {"detect and sum", "cf32", voltages, plan_of(DetectOptions{"coherence", 3}, ReduceOptions{1}),
       rounding},
      {"spectrum", "ci8", voltages,
       plan_of(channelise, DetectOptions{"stokes", 3}, ReduceOptions{1}), rounding},
      {"map", "ci8", {100'003}, mapped, rounding},
      {"butterworth",
       "ci8",
       {700, 37},
       block_of("butterworth", {{"freq", 0.1}, {"sample_rate", 1}}),
       rounding},
      {"butterworth, zero phase",
       "i16",
       {37, 700},
       plan_of(
           ButterworthOptions{.freq = {0.1, 0.2}, .type = "bandstop", .axis = 1, .sample_rate = 1}),
       rounding},
      {"band_energy",
       "i16",
       {37, 700},
       plan_of(BandEnergyOptions{.low = {0, 0.1}, .high = {-1, 0.2}, .sample_rate = 1}),
       rounding},
      {"fk_filter", "i16", {210, 37}, sorted_by_direction, rounding},
      {"decode_levels", "u8", {1000, 40}, block_of("decode_levels", {})},
      {"clean", "i8", {1000, 40}, block_of("clean", {}), rounding},
      {"fdmt", "i8", {1500, 37}, block_of("fdmt", {{"max_delay", 50}})},
      {"dedisperse", "i8", {1500, 37}, block_of("dedisperse", {{"dm", 100}})},
      {"search", "i8", {6000, 40}, brightest_candidate, 1e-3},
      {"coherent_dedisperse",
       "ci8",
       {5000, 3},
       block_of("coherent_dedisperse", {{"dm", 500}}),
       rounding},
      {"fold", "i8", {900, 5}, block_of("fold", {{"period_s", 0.00123457}, {"nbin", 8}}), rounding},
  };
  std::ranges::move(antenna_trials(rounding), std::back_inserter(all));
  return all;
}

Array noise(DType dtype, const Shape& shape) {
  const Array values(DType("f32").with_complex(dtype.is_complex()), shape);
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, dtype.component_nbit() < 8 ? 2 : 20);
  for (float& value : values.values<float>()) value = normal(random);
  return quantize(values, {dtype});
}

double relative_difference(const ArrayView& actual, const ArrayView& expected) {
  const Array left = quantize(copy(actual, Space::system), {"f64"});
  const Array right = quantize(expected, {"f64"});
  const auto wanted = right.values<double>();
  double largest = 0;
  double worst = 0;
  std::size_t i = 0;
  for (const double value : left.values<double>()) {
    if (std::isnan(value)) return value;
    largest = std::max(largest, std::abs(wanted[i]));
    worst = std::max(worst, std::abs(value - wanted[i++]));
  }
  return worst / largest;
}

Finding run(const Trial& trial) {
  const std::string remedy = "Use --device cpu, and report this output to Bifrost's developers";
  const Array input = noise(trial.dtype, trial.shape);
  Array expected;
  try {
    expected = trial.work(input);
  } catch (const Error& error) {
    return {trial.name, "not compared", Verdict::advice, error.what()};
  }
  try {
    const double difference = relative_difference(trial.work(copy(input, Space::cuda)), expected);
    if (difference == 0) return {trial.name, "the same as on the CPU"};
    if (difference <= trial.tolerance)
      return {trial.name, fmt::format("within {:.1e} of the CPU", difference)};
    return {trial.name, fmt::format("differs from the CPU by {:.1e}", difference), Verdict::failure,
            remedy};
  } catch (const Error& error) {
    return {trial.name, error.what(), Verdict::failure, remedy};
  }
}

}  // namespace

Findings examine_gpus() {
  const cuda::Runtime& runtime = cuda::runtime();
  if (runtime.gpus.empty()) {
    const Verdict verdict = cuda::is_required() ? Verdict::failure
                            : runtime.is_broken ? Verdict::advice
                                                : Verdict::fine;
    return {{"GPU", "none is used: " + runtime.absence, verdict,
             verdict == Verdict::fine ? ""
                                      : "A GPU needs NVIDIA's driver, 525 or later, and NVRTC, "
                                        "cuFFT and cuBLAS from CUDA 12 or 13"}};
  }
  const int version = runtime.driver->version();
  Findings findings{{"driver", fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10)},
                    {"NVRTC", runtime.compiler->version()}};
  try {
    findings.push_back({"cuFFT", cuda::cufft_version(version)});
  } catch (const Error& error) {
    findings.push_back({"cuFFT", "unusable", Verdict::failure, error.what()});
  }
  try {
    findings.push_back({"cuBLAS", cuda::blas().version()});
  } catch (const Error& error) {
    findings.push_back({"cuBLAS", "unusable", Verdict::failure, error.what()});
  }
  for (int gpu = 0; gpu < gpu_count(); ++gpu) findings.push_back(describe(gpu));
  return findings;
}

Findings compare_operations(int gpu) {
  const cuda::OnGpu chosen(gpu);
  Findings findings;
  for (const Trial& trial : trials()) findings.push_back(run(trial));
  return findings;
}

}  // namespace bifrost::doctor
