#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/fft/fft_stage.hpp>
#include <bifrost/core/ops/fir/fir.hpp>
#include <bifrost/core/ops/fir/taps.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace bifrost {
namespace {

using detail::fail;

// A sum of cosines.
std::array<double, 3> window_terms(const std::string& window) {
  const std::string name = detail::lower_case(window);
  if (name == "hamming") return {0.54, 0.46, 0};
  if (name == "hann") return {0.5, 0.5, 0};
  if (name == "blackman") return {0.42, 0.5, 0.08};
  if (name == "rectangular") return {1, 0, 0};
  fail("there is no window '{}'{}", window,
       detail::suggestion(name, {"hamming", "hann", "blackman", "rectangular"}));
}

// A tone in the middle of a channel comes out as strong as from a plain transform.
Array windowed_sinc(Index ntap, Index length, const std::string& window) {
  const auto [level, first, second] = window_terms(window);
  const Array weights("f64", {ntap * length});
  const std::span values = weights.values<double>();
  const double half = static_cast<double>(ntap * length - 1) / 2;
  for (std::size_t i = 0; i < (values.size() + 1) / 2; ++i) {
    const double angle = std::numbers::pi * (static_cast<double>(i) - half);
    const double lobes = angle / static_cast<double>(length);
    const double cosine = angle == 0 ? 1 : std::cos(angle / half);
    values[i] = values[values.size() - 1 - i] =
        (angle == 0 ? 1 : std::sin(lobes) / lobes) *
        (level + first * cosine + second * (2 * cosine * cosine - 1));
  }
  const double sum = std::reduce(values.begin(), values.end());
  if (sum < 1e-9) fail("a {} window of {} samples has no weight", window, values.size());
  for (double& value : values) value *= static_cast<double>(length) / sum;
  return weights;
}

}  // namespace

void extend(Plan& plan, const PolyphaseOptions& options) {
  Header& header = plan.header();
  const int time_axis = detail::time_axis_of(header);
  const int axis = detail::fixed_axes(header, {options.axis}).front();
  if (axis == time_axis)
    fail("the first axis counts the transforms, so their samples must lie on another");
  const Index ntap = options.ntap;
  if (ntap < 1 || ntap > 1024) fail("ntap is {}, but must be from 1 to 1024", ntap);
  const Index length = header.axes[axis].length;
  const Array weights = options.coeffs.data() == nullptr
                            ? windowed_sinc(ntap, length, options.window)
                            : detail::checked_coeffs(options.coeffs);
  if (weights.shape() != Shape{ntap * length} && weights.shape() != Shape{ntap, length}) {
    fail("the coefficients are {0}, but {1} taps of {2} samples need [{3}] or [{1}, {2}]",
         weights.shape().to_string(), ntap, length, ntap * length);
  }
  for (double& weight : weights.values<double>()) weight *= detail::scale_to_unity(header.dtype);
  Shape shape = Shape::filled(header.shape().rank(), 1);
  shape[0] = ntap;
  shape[axis < time_axis ? axis + 1 : axis] = length;

  Axis& frames = header.axes[time_axis];
  // A frame is centred on the middle of the samples behind it.
  if (frames.scale) frames.scale->offset += frames.scale->step * Rational(ntap - 1, 2);
  if (frames.length != streamed) frames.length = std::max<Index>(0, frames.length - ntap + 1);
  header.dtype = header.dtype.as_floating();
  plan.add_stage(detail::tap_stage({.time_axis = time_axis,
                                    .coeffs = Array(weights.reinterpreted("f64", shape)),
                                    .working_type = header.dtype,
                                    .output_type = header.dtype,
                                    .fastest_axis = axis}));
}

}  // namespace bifrost
