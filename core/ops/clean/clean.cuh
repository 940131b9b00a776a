#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// Statistics are taken, and baselines are straight, over this many spectra.
constexpr int part_nspectrum = 128;

/// The rows of a part's moments, each with a value for every channel. `squares` sums squared
/// deviations, and `steps` squared differences between neighbours. `fourths` sums fourth powers, in
/// units of `squares` squared, because a float could not hold them.
enum MomentRow : unsigned char { count, mean, squares, fourths, steps, zeros_are_lost, nmoment };

/// The rows of a part's corrections. A gain of 0 masks the channel.
enum CorrectionRow : unsigned char { baseline, slope, gain, skips_zeros, ncorrection };

/// Normalised samples are held within this, so that no sum of them overflows.
constexpr float largest_cleaned = 1e6F;

/// Zero stands for lost data if the other samples lie this many standard deviations above it and,
/// for whole numbers, are not simply small.
constexpr float zero_distance = 5;
constexpr float least_whole_mean = 8;

/// Spectra as f32 [time, channel], with NaN where they are invalid.
struct CleanTile {
  const float* data;
  Offset stride;
  Offset nspectrum;
  Offset nchan;
  /// [part, row, channel]: moments, or corrections.
  float* table;
  Offset table_nchan;
};

struct MomentArguments {
  CleanTile tile;
  float least_mean;
};

struct NormaliseArguments {
  CleanTile tile;
  /// Where in its part the tile starts.
  Offset first;
  float* out;
  Offset out_stride;
  Offset zero_dm;
};

struct RepeatArguments {
  const unsigned char* data;
  /// In bytes.
  Offset time_stride;
  Offset channel_stride;
  Offset element_nbyte;
  Offset nspectrum;
  Offset nchan;
  unsigned char* repeats;
};

}  // namespace bifrost::detail::gpu
