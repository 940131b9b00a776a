// The passes of `clean` over spectra. The host turns the moments into corrections in between.

#include <bifrost/core/ops/clean/repeats.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    find_repeats(BIFROST_ARGUMENT RepeatArguments arguments) {
  const Offset time = item_of_thread(0, 1);
  if (time < arguments.nspectrum)
    arguments.repeats[time] = time > 0 && repeats_previous(arguments, time);
}

// One thread to each channel of each part.
extern "C" __global__ void __launch_bounds__(block_nthread)
    take_moments(BIFROST_ARGUMENT MomentArguments arguments) {
  const CleanTile& tile = arguments.tile;
  const Offset item = item_of_thread(0, 1);
  const Offset part = item / tile.nchan;
  const Offset left = tile.nspectrum - part * part_nspectrum;
  if (left <= 0) return;
  const Offset n = left < part_nspectrum ? left : part_nspectrum;
  const float* column = tile.data + part * part_nspectrum * tile.stride + item % tile.nchan;

  float nfinite = 0, nfilled = 0, sum = 0, power = 0, least = 3e38F, most = -3e38F;
  for (Offset i = 0; i < n; ++i) {
    const float x = column[i * tile.stride];
    if (!isfinite(x)) continue;
    ++nfinite;
    if (x == 0) continue;
    ++nfilled;
    sum += x;
    power += x * x;
    least = fminf(least, x);
    most = fmaxf(most, x);
  }
  const float level = sum / fmaxf(nfilled, 1);
  const float scatter = power / fmaxf(nfilled, 1) - level * level;
  const bool skips = least < most && level > arguments.least_mean &&
                     level * level > zero_distance * zero_distance * scatter;
  const float nvalid = skips ? nfilled : nfinite;
  const float centre = sum / fmaxf(nvalid, 1);

  const float unit = fmaxf(fmaxf(most, -least), 1e-30F);
  const float scale = 1 / unit;
  float sum2 = 0, sum4 = 0, jumps = 0, previous = 0;
  for (Offset i = 0; i < n; ++i) {
    const float x = column[i * tile.stride];
    if (!isfinite(x) || (skips && x == 0)) continue;
    const float deviation = (x - centre) * scale;
    sum2 += deviation * deviation;
    sum4 += deviation * deviation * (deviation * deviation);
    jumps += (deviation - previous) * (deviation - previous);
    previous = deviation;
  }
  float* out = tile.table + part * nmoment * tile.table_nchan + item % tile.nchan;
  out[count * tile.table_nchan] = nvalid;
  out[mean * tile.table_nchan] = centre;
  out[squares * tile.table_nchan] = least == most && nfilled == nfinite ? 0 : sum2 * unit * unit;
  out[fourths * tile.table_nchan] = sum4 / (sum2 * sum2);
  out[steps * tile.table_nchan] = (jumps + previous * previous) * unit * unit;
  out[zeros_are_lost * tile.table_nchan] = skips ? 1 : 0;
}

constexpr int spectrum_nthread = 32;

// One warp to a spectrum.
extern "C" __global__ void __launch_bounds__(spectrum_nthread)
    normalise(BIFROST_ARGUMENT NormaliseArguments arguments) {
  const CleanTile& tile = arguments.tile;
  const Offset time = arguments.first + blockIdx.x;
  const float* table = tile.table + time / part_nspectrum * ncorrection * tile.table_nchan;
  const float* in = tile.data + blockIdx.x * tile.stride;
  const auto is_valid = [&](Offset channel) {
    return isfinite(in[channel]) && table[gain * tile.table_nchan + channel] > 0 &&
           (in[channel] != 0 || table[skips_zeros * tile.table_nchan + channel] == 0);
  };
  const auto normalised = [&](Offset channel) {
    const float level =
        table[baseline * tile.table_nchan + channel] +
        table[slope * tile.table_nchan + channel] * static_cast<float>(time % part_nspectrum);
    const float value = (in[channel] - level) * table[gain * tile.table_nchan + channel];
    return fminf(fmaxf(value, -largest_cleaned), largest_cleaned);
  };
  float sum = 0, nvalid = 0;
  if (arguments.zero_dm != 0) {
    for (Offset channel = threadIdx.x; channel < tile.nchan; channel += spectrum_nthread) {
      if (!is_valid(channel)) continue;
      sum += normalised(channel);
      ++nvalid;
    }
    for (int distance = spectrum_nthread / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(~0U, sum, distance);
      nvalid += __shfl_xor_sync(~0U, nvalid, distance);
    }
  }
  const float common = sum / fmaxf(nvalid, 1);
  float* out = arguments.out + blockIdx.x * arguments.out_stride;
  for (Offset channel = threadIdx.x; channel < tile.nchan; channel += spectrum_nthread)
    out[channel] = is_valid(channel) ? normalised(channel) - common : 0;
}
