#pragma once

#include <bifrost/core/ops/spectrum/spectrum_stage.hpp>

namespace bifrost::detail {

/// Whether transforms of that length fit in a block of threads.
bool has_gpu_spectrum(Index length);

/// Converts, transforms, shifts, detects and sums in one kernel.
std::unique_ptr<Stage> gpu_spectrum_stage(const SpectrumSettings& settings);

/// Detects and combines in one kernel.
std::unique_ptr<Stage> gpu_power_stage(const DetectStage& detect, const Fold& fold);

}  // namespace bifrost::detail
