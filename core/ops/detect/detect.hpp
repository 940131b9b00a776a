#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Turns voltages into powers: scalar, stokes_i, stokes, coherence or jones.
struct DetectOptions {
  std::string mode = "scalar";
  std::optional<AxisRef> axis{};
};

void extend(Plan& plan, const DetectOptions& options);

inline Array detect(const ArrayView& in, const DetectOptions& options) {
  return prepare(in, options)(in);
}
inline void detect(const ArrayView& in, const ArrayView& out, const DetectOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
