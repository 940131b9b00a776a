#pragma once

#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/ops/fold/fold.cuh>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost::detail {

/// Adds spectra [time, channel] of any real type to `totals`, which is dense f64 [sum or count,
/// channel, bin] in their working space. It leaves out NaNs and all that a gap touches.
void fold_into(const ArrayView& spectra, std::span<const Gap> gaps,
               std::vector<gpu::FoldPhase>& phases, const ArrayView& totals, WorkerPool& pool);

void fold_on_cpu(const gpu::FoldArguments& arguments);

}  // namespace bifrost::detail
