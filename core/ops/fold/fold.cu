// One thread gathers each bin of each channel, so sums need no atomics and are repeatable.

#include <bifrost/core/ops/fold/fold.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    fold(BIFROST_ARGUMENT FoldArguments arguments) {
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nchan * arguments.nbin) return;
  const FoldPhase phase = arguments.phases[item / arguments.nbin];
  const float* row = arguments.data + item / arguments.nbin * arguments.stride;
  double sum = 0;
  int count = 0;
  for (Offset bin = item % arguments.nbin;; bin += arguments.nbin) {
    const Offset first = first_sample_in(phase, bin, arguments.nsample);
    if (first == arguments.nsample) break;
    const Offset end = first_sample_in(phase, bin + 1, arguments.nsample);
    for (Offset i = first; i < end; ++i) {
      if (!isfinite(row[i])) continue;
      sum += row[i];
      ++count;
    }
  }
  arguments.sums[item] += sum;
  arguments.counts[item] += count;
}
