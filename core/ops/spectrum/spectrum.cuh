#pragma once

#include <bifrost/core/ops/reduce/combine.cuh>

namespace bifrost::detail::gpu {

/// Each item is a sum of spectra.
struct SpectrumArguments {
  CombineArguments sums;
  Offset sample_stride;
  Offset bin_stride;
  /// Half the length if zero frequency goes to the middle, or else 0.
  Offset shift;
  double gain;
};

/// The points of a transform that each thread keeps in registers.
constexpr int npoint = 8;
constexpr int longest_spectrum = 4096;

constexpr int spectrum_nthread(int length) { return length / npoint < 128 ? 128 : length / npoint; }

}  // namespace bifrost::detail::gpu
