#pragma once

#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

struct Conversion {
  double scale = 1;
  /// Leave the most negative value of a signed type unused. One bit then means "not negative".
  bool symmetric = false;
  /// The packed input has its first value in the lowest bits. It must be contiguous.
  bool low_bits_first = false;
};

/// Converts between any two types that are both real or both complex, on the calling thread or its
/// GPU. Integers are clipped and rounded half to even, and NaN becomes 0.
void convert(const ArrayView& in, const ArrayView& out, const Conversion& how = {});

/// `array` as a dense array of `dtype`: itself, if it already is one.
ArrayView converted(const ArrayView& array, DType dtype, const Shape& order, Scratch& scratch);

std::unique_ptr<Stage> conversion_stage(DType dtype, const Conversion& how = {});

}  // namespace bifrost::detail
