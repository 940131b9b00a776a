#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/fft/fft.hpp>
#include <bifrost/core/ops/fft/fft_stage.hpp>
#include <cmath>

namespace bifrost {
namespace {

using detail::fail;
using Kind = detail::FftwPlan::Kind;

Kind kind_of(DType input, const FftOptions& options) {
  if (!input.is_complex() && (options.inverse || options.real_output)) {
    fail("an inverse transform needs complex input, but it is {}", input.name());
  }
  if (options.apply_fftshift && (options.real_output || !input.is_complex())) {
    fail("apply_fftshift makes no sense for real data, which have no negative frequencies");
  }
  if (options.real_length && !options.real_output) fail("real_length needs real_output");
  if (!input.is_complex()) return Kind::real_to_complex;
  if (options.real_output) return Kind::complex_to_real;
  return options.inverse ? Kind::inverse : Kind::forward;
}

Index real_length(Index ncomplex, const FftOptions& options) {
  const Index length = options.real_length.value_or(2 * (ncomplex - 1));
  if (length < 1 || length / 2 + 1 != ncomplex) {
    fail("{} complex entries cannot give {} real ones", ncomplex, length);
  }
  return length;
}

// A transformed axis starts at zero, so a late start of its times passes to the frame axis.
void keep_start_time(Header& header, const Axis& axis) {
  for (Axis& frames : header.axes) {
    if (frames.length == streamed && frames.scale && is_time_unit(frames.unit)) {
      frames.scale->offset += axis.scale_in(frames.unit).offset;
    }
  }
}

void transform_scale(Header& header, Axis& axis, Index length, bool centred) {
  axis.names.clear();
  if (axis.scale && axis.scale->step != 0) {
    Rational step = 1 / (axis.scale->step * length);
    if (is_time_unit(axis.unit)) {
      keep_start_time(header, axis);
      step *= header.sideband;
    } else if (is_frequency_unit(axis.unit)) {
      header.sideband = step < 0 ? -1 : 1;
      step = step.abs();
    }
    axis.scale = Scale{centred ? -step * (length / 2) : Rational(0), step};
  } else {
    axis.scale.reset();
  }
  axis.unit = invert_unit(axis.unit);
}

}  // namespace

double detail::scale_to_unity(DType dtype) {
  if (dtype.is_floating()) return 1;
  return std::ldexp(1.0, (dtype.is_unsigned() ? 0 : 1) - dtype.component_nbit());
}

void extend(Plan& plan, const FftOptions& options) {
  Header& header = plan.header();
  const std::vector<int> axes = detail::fixed_axes(header, options.axes);
  if (axes.empty() || axes.size() > 3) fail("a transform has 1 to 3 axes, not {}", axes.size());
  if (!options.axis_labels.empty() && options.axis_labels.size() != axes.size()) {
    fail("there are {} axis_labels for {} axes", options.axis_labels.size(), axes.size());
  }
  detail::FftSettings settings;
  settings.kind = kind_of(header.dtype, options);
  settings.output_type = (options.double_precision ? DType("f64") : header.dtype.as_floating())
                             .with_complex(!options.real_output);
  settings.input_scale = detail::scale_to_unity(header.dtype);
  settings.shift = options.apply_fftshift;

  for (std::size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = header.axes[axes[i]];
    Index length = axis.length;
    if (i + 1 == axes.size() && settings.kind == Kind::real_to_complex) {
      axis.length = length / 2 + 1;
    } else if (i + 1 == axes.size() && settings.kind == Kind::complex_to_real) {
      axis.length = length = real_length(length, options);
    }
    settings.lengths.push_back(length);
    settings.axes.push_back({axes[i], axis.length});
    transform_scale(header, axis, length, options.apply_fftshift && !options.inverse);
    if (!options.axis_labels.empty()) axis.label = options.axis_labels[i];
  }
  header.dtype = settings.output_type;
  header.keys.erase(detail::real_voltages_key);
  plan.add_stage(std::make_unique<detail::FftStage>(std::move(settings)));
}

void fft(const ArrayView& in, const ArrayView& out, const FftOptions& options) {
  prepare_fft(in, out, options)(in, out);
}

Operation prepare_fft(const ArrayView& in, const ArrayView& out, const FftOptions& options) {
  FftOptions typed = options;
  typed.double_precision = out.dtype().component_nbit() == 64;
  typed.real_output = !out.dtype().is_complex();
  if (typed.real_output && !options.axes.empty()) {
    typed.real_length = Plan(out).header().axis(options.axes.back()).length;
  }
  return prepare(in, typed);
}

}  // namespace bifrost
