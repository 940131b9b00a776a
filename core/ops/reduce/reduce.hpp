#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Combines each `factor` neighbours: sum, mean, min, max, stderr, or one of them after pwr.
struct ReduceOptions {
  AxisRef axis = 0;
  std::optional<Index> factor{};
  std::string op = "sum";
};

void extend(Plan& plan, const ReduceOptions& options);

inline Array reduce(const ArrayView& in, const ReduceOptions& options) {
  return prepare(in, options)(in);
}
inline void reduce(const ArrayView& in, const ArrayView& out, const ReduceOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
