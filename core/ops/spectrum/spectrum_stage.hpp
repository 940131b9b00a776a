#pragma once

#include <bifrost/core/ops/detect/detect_stage.hpp>
#include <bifrost/core/ops/reduce/fold_stage.hpp>
#include <bifrost/core/ops/spectrum/spectrum_kernel.hpp>

namespace bifrost::detail {

struct SpectrumSettings {
  int axis = 0;
  Index length = 0;
  double input_scale = 1;
  bool shift = false;
  Detection mode = Detection::scalar;
  /// -1 in scalar mode.
  int pol_axis = -1;
  Fold fold{};
};

/// Converts, transforms, shifts, detects and sums in one kernel. `transformed` is the form that
/// the FFT alone would give.
std::unique_ptr<Stage> spectrum_stage(SpectrumSettings settings, const Form& transformed);

}  // namespace bifrost::detail
