#pragma once

#include <bifrost/core/ops/plan/shared.cuh>

namespace bifrost::detail::gpu {

/// In bins: sample i of a channel falls in bin floor(first + i * step), less whole turns.
struct FoldPhase {
  double first;
  double step;
};

/// The first of `n` samples that has reached a bin, counted on through the turns.
BIFROST_SHARED Offset first_sample_in(const FoldPhase& phase, Offset bin, Offset n) {
  const double sample = ceil((static_cast<double>(bin) - phase.first) / phase.step);
  return sample <= 0 ? 0 : sample >= static_cast<double>(n) ? n : static_cast<Offset>(sample);
}

/// Samples are f32 [channel, time], with NaN where they are invalid. Sums are [channel, bin].
struct FoldArguments {
  const float* data;
  Offset stride;
  Offset nchan;
  Offset nsample;
  Offset nbin;
  const FoldPhase* phases;
  double* sums;
  double* counts;
};

}  // namespace bifrost::detail::gpu
