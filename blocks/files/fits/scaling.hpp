#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/array/shape.hpp>
#include <cstddef>
#include <vector>

namespace bifrost::detail::fits {

/// A value is (code - zero) * gain + offset. The gains and offsets repeat.
struct Scaling {
  float zero = 0;
  std::vector<float> gains;
  std::vector<float> offsets;
  bool changes_nothing = false;
};

/// Scales `count` big-endian codes of type u8, i8, i16, i32 or f32, the first of which has entry
/// `phase` of the gains. Where a gain is 0, the value is the offset whatever the code. Codes of 32
/// bits may lie in `out`.
void scale_codes(const std::byte* codes, DType type, Index count, const Scaling& scaling,
                 Index phase, float* out);

}  // namespace bifrost::detail::fits
