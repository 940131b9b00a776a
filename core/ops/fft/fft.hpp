#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// A Fourier transform over up to three axes, not normalised. Integers are first scaled to +-1.
struct FftOptions {
  std::vector<AxisRef> axes{};
  bool inverse = false;
  bool real_output = false;
  std::vector<std::string> axis_labels{};
  bool apply_fftshift = false;
  bool double_precision = false;
  std::optional<Index> real_length{};
};

void extend(Plan& plan, const FftOptions& options);

inline Array fft(const ArrayView& in, const FftOptions& options) {
  return prepare(in, options)(in);
}
/// Takes the precision, and whether the result is real and how long, from `out`.
void fft(const ArrayView& in, const ArrayView& out, const FftOptions& options);
/// The same, made ready for arrays like those.
Operation prepare_fft(const ArrayView& in, const ArrayView& out, const FftOptions& options);

}  // namespace bifrost
