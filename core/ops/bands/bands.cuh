#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// The bins from `first` to `last`, both included. The power of those between counts twice.
struct Band {
  Offset first;
  Offset last;
  /// A band of one bin gets both.
  double first_weight;
  double last_weight;
  /// What the sum is multiplied by, before any root is taken.
  double scale;
  bool takes_root;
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
