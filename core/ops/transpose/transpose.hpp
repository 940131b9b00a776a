#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Reorders axes. An empty list reverses their order.
struct TransposeOptions {
  std::vector<AxisRef> axes{};
};

void extend(Plan& plan, const TransposeOptions& options);

inline Array transpose(const ArrayView& in, const TransposeOptions& options) {
  return prepare(in, options)(in);
}
inline void transpose(const ArrayView& in, const ArrayView& out, const TransposeOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
