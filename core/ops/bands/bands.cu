// Each warp sums the powers of one band of one spectrum, whose parts have NBIT bits.

#include <bifrost/core/ops/bands/bands.cuh>

using namespace bifrost::detail::gpu;

#if NBIT == 64
using Bin = Pack<double, 2>;
#else
using Bin = Pack<float, 2>;
#endif

extern "C" __global__ void __launch_bounds__(block_nthread)
    sum_bands(BIFROST_ARGUMENT BandArguments arguments) {
  const Offset warp = item_of_thread(0, 1) / 32;
  const Offset line = warp / arguments.nband;
  if (line >= arguments.lines.walk.nitem) return;
  const Offset number = warp % arguments.nband;
  const Band& band = arguments.bands[number];
  Offset at[2];
  locate(arguments.lines, line, at);
  const Bin* const bins = reinterpret_cast<const Bin*>(arguments.lines.operands[1].data) + at[1];
  double sum = 0;
  for (Offset k = band.first + threadIdx.x % 32; k <= band.last; k += 32) {
    const Bin bin = bins[k * arguments.bin_step];
    const double real = bin.values[0], imag = bin.values[1];
    const double at_ends =
        (k == band.first ? band.first_weight : 0) + (k == band.last ? band.last_weight : 0);
    sum += (k == band.first || k == band.last ? at_ends : 2) * (real * real + imag * imag);
  }
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_xor_sync(0xFFFFFFFF, sum, distance);
  if (threadIdx.x % 32 != 0) return;
  reinterpret_cast<double*>(
      arguments.lines.operands[0].data)[at[0] + number * arguments.result_step] =
      band.takes_root ? sqrt(sum * band.scale) : sum * band.scale;
}
