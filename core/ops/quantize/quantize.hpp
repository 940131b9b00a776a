#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Scales, clips symmetrically, and rounds half to even.
struct QuantizeOptions {
  DType dtype = "i8";
  double scale = 1;
};

void extend(Plan& plan, const QuantizeOptions& options);

inline Array quantize(const ArrayView& in, const QuantizeOptions& options) {
  return prepare(in, options)(in);
}
/// Takes the type from `out`.
void quantize(const ArrayView& in, const ArrayView& out, const QuantizeOptions& options);

}  // namespace bifrost
