#pragma once

#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

/// Weighted sums of frames. Every array here has time as its first axis.
class Taps {
 public:
  Taps() = default;
  /// `coeffs` is real [tap, ...] in host memory, with a length of 1 on the axes that share them.
  /// Sums are in `working_type`. Input is expected, but not required, to lie in `order`.
  Taps(const ArrayView& coeffs, DType working_type, const Shape& frames, const Shape& order,
       Space space);

  Index ntap() const { return table_.shape()[0]; }

  /// Output m is made from frame m * decim of `in` onwards. `first` is where both start on the
  /// other axes.
  void apply(const ArrayView& in, Index decim, const Shape& first, const ArrayView& out) const;

 private:
  Array memory_;
  /// In the working type. Each part of a complex entry holds the coefficient.
  ArrayView table_;
  /// 1 on the axes whose entries have coefficients of their own, and otherwise 0.
  Shape varies_;
};

/// `coeffs` as [ntap, ...] with the rank of `frames`. Throws, naming both shapes, if they differ.
ArrayView fitted_coeffs(const ArrayView& coeffs, const Shape& frames);

/// A copy in host memory, as f64. Throws unless they are real and finite, and there are some.
Array checked_coeffs(const ArrayView& coeffs);

/// The frame axis of a stream, or the first of an array.
int time_axis_of(const Header& header);

struct TapSettings {
  int time_axis = 0;
  /// As `Taps` takes them.
  Array coeffs{};
  Index decim = 1;
  /// The frames of zeros before the first.
  Index lead = 0;
  DType working_type{};
  DType output_type{};
  /// The axis that the next stage wants to lie fastest, or -1.
  int fastest_axis = -1;
};

std::unique_ptr<Stage> tap_stage(TapSettings settings);

/// `table` has the lengths of `in` on every axis but the first.
void apply_taps_on_cpu(const ArrayView& table, const Shape& varies, const ArrayView& in,
                       Index decim, const ArrayView& out);

}  // namespace bifrost::detail
