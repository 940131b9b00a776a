#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// The bins from `first` to `last`, both included. Those two count once, and the others twice.
struct Band {
  Offset first;
  Offset last;
  /// If it is not 0, the result is the root of the sum, times this.
  double root_scale;
};

constexpr int bands_per_launch = 64;

struct BandArguments {
  /// The results and the spectra, at the start of each line.
  Nest<2> lines;
  Offset result_step;
  Offset bin_step;
  Offset nband;
  Band bands[bands_per_launch];
};

}  // namespace bifrost::detail::gpu
