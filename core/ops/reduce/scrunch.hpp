#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Averages each `factor` frames, or entries on an array's first axis, and keeps the type.
struct ScrunchOptions {
  Index factor = 1;
};

void extend(Plan& plan, const ScrunchOptions& options);

inline Array scrunch(const ArrayView& in, const ScrunchOptions& options) {
  return prepare(in, options)(in);
}
inline void scrunch(const ArrayView& in, const ArrayView& out, const ScrunchOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
