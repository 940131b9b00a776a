#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Reverses the entries along some axes.
struct ReverseOptions {
  std::vector<AxisRef> axes{};
};

void extend(Plan& plan, const ReverseOptions& options);

inline Array reverse(const ArrayView& in, const ReverseOptions& options) {
  return prepare(in, options)(in);
}
inline void reverse(const ArrayView& in, const ArrayView& out, const ReverseOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
