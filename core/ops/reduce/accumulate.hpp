#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Sums each `nframe` frames, or entries on an array's first axis. An incomplete sum is dropped.
struct AccumulateOptions {
  Index nframe = 1;
  std::optional<DType> dtype{};
};

void extend(Plan& plan, const AccumulateOptions& options);

inline Array accumulate(const ArrayView& in, const AccumulateOptions& options) {
  return prepare(in, options)(in);
}
inline void accumulate(const ArrayView& in, const ArrayView& out,
                       const AccumulateOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
