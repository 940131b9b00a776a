#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Widens integers without scaling them: by default, packed ones to 8 bits.
struct UnpackOptions {
  std::optional<DType> dtype{};
  bool align_msb = false;
  bool low_bits_first = false;
};

void extend(Plan& plan, const UnpackOptions& options);

inline Array unpack(const ArrayView& in, const UnpackOptions& options) {
  return prepare(in, options)(in);
}
/// Takes the type from `out`.
void unpack(const ArrayView& in, const ArrayView& out, const UnpackOptions& options);

}  // namespace bifrost
