// Boxcars over rows of dedispersed samples: first the octaves and their noise, then the peaks.

#include <bifrost/core/ops/pulses/boxcars.cuh>

using namespace bifrost::detail::gpu;

constexpr int warp_nthread = 32;

// One warp to a row.
extern "C" __global__ void __launch_bounds__(warp_nthread)
    measure_octaves(BIFROST_ARGUMENT BoxcarArguments arguments) {
  const BoxcarChunk& chunk = arguments.chunk;
  const Offset row = blockIdx.x;
  float* all = arguments.rows + row * arguments.stride;
  float below = 0;
  for (int octave = 0; octave < chunk.noctave; ++octave) {
    float* series = all + octave_start(chunk.nsample, octave);
    const Offset n = chunk.nsample >> octave;
    OctaveState& stored = arguments.states[row * chunk.noctave + octave];
    OctaveState state = stored;
    update_noise(state, below, chunk.nominal * static_cast<float>(1 << octave),
                 arguments.coverage[row] * static_cast<float>(n), [&](float sigma) {
                   float sum = 0;
                   for (Offset i = threadIdx.x; i < n; i += warp_nthread) {
                     const float clipped =
                         fminf(fmaxf(series[i], noise_floor * sigma), noise_ceiling * sigma);
                     sum += clipped * clipped;
                   }
                   for (int distance = warp_nthread / 2; distance > 0; distance /= 2)
                     sum += __shfl_xor_sync(~0U, sum, distance);
                   return sum;
                 });
    below = state.adopted;
    if (octave + 1 < chunk.noctave) {
      float* next = all + octave_start(chunk.nsample, octave + 1);
      for (Offset i = threadIdx.x; i < n / 2; i += warp_nthread)
        next[i] = series[2 * i] + series[2 * i + 1];
    }
    __syncthreads();
    if (threadIdx.x != 0) continue;
    for (int i = 0; i < boxcar_tail; ++i) {
      series[i - boxcar_tail] = state.tail[i];
      state.tail[i] = series[n - boxcar_tail + i];
    }
    stored = state;
  }
}

extern "C" __global__ void __launch_bounds__(block_nthread)
    find_peaks(BIFROST_ARGUMENT BoxcarArguments arguments) {
  const BoxcarChunk& chunk = arguments.chunk;
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nrow * arguments.ncell) return;
  const Offset row = item / arguments.ncell;
  Offset cell = item % arguments.ncell;
  int octave = 0;
  while (cell >= cells_of_octave(chunk.nsample, octave))
    cell -= cells_of_octave(chunk.nsample, octave++);
  const float adopted = arguments.states[row * chunk.noctave + octave].adopted;
  float scales[longest_boxcar];
  for (int k = 0; k < longest_boxcar; ++k) scales[k] = boxcar_scale(chunk, octave, k + 1, adopted);
  const int first = static_cast<int>(cell) * boxcar_cell;
  const auto n = static_cast<int>(chunk.nsample >> octave);
  arguments.peaks[item] =
      best_in_cell(arguments.rows + row * arguments.stride + octave_start(chunk.nsample, octave),
                   first, n < first + boxcar_cell ? n : first + boxcar_cell, scales, adopted);
}

extern "C" __global__ void __launch_bounds__(block_nthread)
    halve(BIFROST_ARGUMENT HalveArguments arguments) {
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nrow * arguments.nout) return;
  const Offset row = item / arguments.nout;
  const Offset i = item % arguments.nout;
  const float* pair = arguments.in + row * arguments.in_stride + 2 * i;
  arguments.out[row * arguments.out_stride + i] = (pair[0] + pair[1]) * arguments.scale;
}
