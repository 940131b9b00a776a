#pragma once

#include <bifrost/core/ops/plan/shared.cuh>

// Octave k of a row is its sums of 2^k samples. Boxcars are 1 to 5 of those in octave 0, and 3 to 5
// in the others, so that no pulse loses more than a tenth of its S/N to a misfit.
namespace bifrost::detail::gpu {

constexpr int longest_boxcar = 5;
constexpr int boxcar_tail = longest_boxcar - 1;
/// Each cell of this many samples of an octave gives at most one peak.
constexpr int boxcar_cell = 32;

/// What one octave of one row carries from chunk to chunk.
struct OctaveState {
  /// In units of the nominal variance, and the number of valid samples behind it.
  float variance;
  float weight;
  /// What its boxcars are judged by.
  float adopted;
  float tail[boxcar_tail];
};

struct CellPeak {
  float snr;
  float adopted;
  /// In samples of the octave: its last one, and how many.
  int last;
  int length;
};

struct BoxcarChunk {
  Offset nsample;
  Offset noctave;
  Offset most_width;
  /// What a sample would have in white noise.
  float nominal;
  float threshold;
};

/// Samples count as if they lay within these many standard deviations. Pulses then hardly matter,
/// nor do the long shadows that zero-DM subtraction gives them.
constexpr float noise_floor = -1;
constexpr float noise_ceiling = 1.5F;

/// Huber's scale. Unlike a median it takes one vector pass, and pools across chunks.
/// `clipped_sum(sigma)` sums the squares of the clipped samples.
template <class ClippedSum>
BIFROST_SHARED void update_noise(OctaveState& state, float below, float nominal, float nvalid,
                                 const ClippedSum& clipped_sum) {
  constexpr float clipped_mean_of_normal = 0.64726F;
  constexpr float memory = 4096;
  const bool is_first_octave = below == 0;
  if (nvalid >= 1) {
    float past = state.weight * fmaxf(0, 1 - nvalid / memory);
    float guess = fmaxf(fmaxf(state.variance, below), 1);
    float pooled = guess;
    for (int turn = 0; turn < 24; ++turn) {
      const float sum = clipped_sum(sqrtf(guess * nominal)) / (nominal * clipped_mean_of_normal);
      // Interference that is plainly over must not linger.
      if (sum / nvalid * (1 + 8 / sqrtf(nvalid)) < state.variance) past = 0;
      pooled = (past * state.variance + sum) / (past + nvalid);
      if (pooled < 1.04F * guess && (pooled > 0.9F * guess || guess <= 1)) break;
      guess = fmaxf(pooled, 1);
    }
    state.variance = pooled;
    state.weight = past + nvalid;
  }
  // A level that is too low makes false pulses, so the few samples of a wide boxcar may only raise
  // it, and only by what they are sure of. Near DM 0, zero-DM subtraction leaves no noise at all.
  const float sure = state.variance * (1 - 2 * sqrtf(2 / fmaxf(state.weight, 8)));
  state.adopted = is_first_octave ? fmaxf(state.variance, state.weight >= 2000 ? 0.25F : 1)
                                  : fmaxf(below, sure);
}

/// What turns a boxcar's sum into S/N; 0 for a length that is not tried.
BIFROST_SHARED float boxcar_scale(const BoxcarChunk& chunk, int octave, int length, float adopted) {
  const Offset width = Offset{length} << octave;
  if (width > chunk.most_width || (octave > 0 && length < 3)) return 0;
  return 1 / sqrtf(chunk.nominal * adopted * static_cast<float>(width));
}

/// The best boxcar that ends in a cell. The tail must precede `series`.
BIFROST_SHARED CellPeak best_in_cell(const float* series, int first, int end, const float* scales,
                                     float adopted) {
  CellPeak best{0, adopted, 0, 0};
  for (int last = first; last < end; ++last) {
    float sum = 0;
    for (int k = 0; k < longest_boxcar; ++k) {
      sum += series[last - k];
      if (sum * scales[k] > best.snr) best = {sum * scales[k], adopted, last, k + 1};
    }
  }
  return best;
}

/// On a GPU the octaves of a row lie end to end, each after room for its tail.
constexpr int octave_margin = 16;
BIFROST_SHARED Offset octave_start(Offset nsample, int octave) {
  return 2 * (nsample - (nsample >> octave)) + Offset{octave_margin} * (octave + 1);
}
BIFROST_SHARED Offset cells_of_octave(Offset nsample, int octave) {
  return ((nsample >> octave) + boxcar_cell - 1) / boxcar_cell;
}

struct BoxcarArguments {
  BoxcarChunk chunk;
  float* rows;
  Offset stride;
  Offset nrow;
  const float* coverage;
  OctaveState* states;
  CellPeak* peaks;
  Offset ncell;
};

struct HalveArguments {
  const float* in;
  float* out;
  Offset in_stride;
  Offset out_stride;
  Offset nrow;
  Offset nout;
  float scale;
};

}  // namespace bifrost::detail::gpu
