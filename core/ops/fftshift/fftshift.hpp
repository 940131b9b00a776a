#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// NumPy's `fftshift`, or its `ifftshift`.
struct FftShiftOptions {
  std::vector<AxisRef> axes{};
  bool inverse = false;
};

void extend(Plan& plan, const FftShiftOptions& options);

inline Array fftshift(const ArrayView& in, const FftShiftOptions& options) {
  return prepare(in, options)(in);
}
inline void fftshift(const ArrayView& in, const ArrayView& out, const FftShiftOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
