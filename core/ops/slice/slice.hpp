#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Keeps part of an axis. Negative positions count from its end.
struct SliceOptions {
  AxisRef axis = 0;
  Index begin = 0;
  std::optional<Index> end{};
  Index step = 1;
};

void extend(Plan& plan, const SliceOptions& options);

inline Array slice(const ArrayView& in, const SliceOptions& options) {
  return prepare(in, options)(in);
}
inline void slice(const ArrayView& in, const ArrayView& out, const SliceOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
