#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/copy/copy.hpp>
#include <bifrost/core/ops/fir/taps.cuh>
#include <bifrost/core/ops/fir/taps.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>
#include <cmath>
#include <ranges>

namespace bifrost::detail {

Array checked_coeffs(const ArrayView& coeffs) {
  if (coeffs.data() == nullptr || coeffs.rank() == 0 || coeffs.size() == 0)
    fail("a filter needs a list of coefficients");
  if (coeffs.dtype().is_complex())
    fail("the coefficients are {}, but must be real", coeffs.dtype().name());
  const Array values("f64", coeffs.shape());
  convert(copy(coeffs, Space::system), values);
  for (const double value : values.values<double>()) {
    if (!std::isfinite(value)) fail("a coefficient is {}, but must be a finite number", value);
  }
  return values;
}

ArrayView fitted_coeffs(const ArrayView& coeffs, const Shape& frames) {
  Shape shape = coeffs.shape();
  if (shape.rank() == 1) {
    while (shape.rank() < frames.rank()) shape.push_back(1);
  }
  const ArrayView fitted = coeffs.reinterpreted(coeffs.dtype(), shape);
  Shape wanted = frames;
  wanted[0] = shape[0];
  if (shape.rank() != frames.rank() || !broadcast_to(fitted, wanted)) {
    Shape frame = frames;
    frame.erase(0);
    fail("the coefficients are {}, but frames of {} need [{}] or {}", coeffs.shape().to_string(),
         frame.to_string(), shape[0], wanted.to_string());
  }
  return fitted;
}

Taps::Taps(const ArrayView& coeffs, DType working_type, const Shape& frames, const Shape& order,
           Space space)
    : varies_(coeffs.shape()) {
  for (Index& length : varies_) length = length > 1 ? 1 : 0;
  // Short axes that lie fastest are filled in, so that vectors can run across them.
  constexpr Index short_run = 16;
  Shape shape = coeffs.shape();
  Index run = 1;
  for (const Index entry : std::views::reverse(order)) {
    const int axis = static_cast<int>(entry);
    if (axis == 0 || shape[axis] > 1 || (run *= frames[axis]) >= short_run) break;
    shape[axis] = frames[axis];
  }
  const Shape strides = dense_strides(shape, with_slowest(order, 0));
  memory_ = Array(working_type, {shape.product()});
  const ArrayView table = memory_.restrided(shape, strides);
  const ArrayView values = *broadcast_to(coeffs, shape);
  if (working_type.is_complex()) {
    const ArrayView parts = components_of(table);
    for (const Index part : {0, 1}) {
      Shape part_strides = parts.strides();
      part_strides.erase(shape.rank());
      convert(values, parts.restrided(shape, part_strides, part));
    }
  } else {
    convert(values, table);
  }
  if (on_gpu(space)) memory_ = uploaded(memory_);
  table_ = memory_.restrided(shape, strides);
}

void Taps::apply(const ArrayView& in, Index decim, const Shape& first, const ArrayView& out) const {
  if (out.size() == 0) return;
  Box box{first, in.shape()};
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (axis == 0 || table_.shape()[axis] == 1) box = box.with(axis, 0, table_.shape()[axis]);
  }
  Shape shape = in.shape();
  shape[0] = ntap();
  const ArrayView table = *broadcast_to(table_.window(box), shape);
  if (!on_gpu(out.space())) return apply_taps_on_cpu(table, varies_, in, decim, out);

  Shape in_strides = in.strides();
  Shape table_strides = table.strides();
  in_strides[0] *= decim;
  table_strides[0] = 0;
  LoopNest loops(out.shape(), {out.strides(), in_strides, table_strides});
  loops.follow(1);
  const gpu::TapArguments arguments{loops.for_gpu<3>({out, in, table}), ntap(), in.strides()[0],
                                    table.strides()[0]};
  cuda::Program("core/ops/fir/taps.cu", {{"FROM", kernel_type(in.dtype())},
                                         {"WORKING", kernel_type(table.dtype())},
                                         {"TO", kernel_type(out.dtype())}})
      .launch("apply_taps", loops.grid(1), &arguments);
}

}  // namespace bifrost::detail
