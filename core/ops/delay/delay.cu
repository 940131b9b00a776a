// Sums of delayed rows that do not depend on one another. Neighbouring steps share most of their
// terms, which they then find in the second-level cache.

#include <bifrost/core/ops/delay/delay.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    add_delayed(BIFROST_ARGUMENT DelayArguments arguments) {
  const auto nblock = static_cast<unsigned>(arguments.blocks_per_step);
  const DelayStep& step = arguments.steps[blockIdx.x / nblock];
  const Offset first = Offset{blockIdx.x % nblock} * delay_block_nsample + threadIdx.x;
  const Offset end = arguments.nsample + step.extra;
  if (first >= end) return;
  float sums[items_per_thread] = {};
  for (int term = 0; term < step.nterm; ++term) {
    const int row = step.rows[term];
    const DelayRows& rows = row < 0 ? arguments.source : arguments.slots;
    const float* data = rows.data + (row < 0 ? ~row : row) * rows.stride;
    const Offset start = rows.position + step.offsets[term];
#pragma unroll
    for (int turn = 0; turn < items_per_thread; ++turn) {
      const Offset i = first + turn * block_nthread;
      if (i < end) sums[turn] += data[start + i + (start + i < 0 ? rows.capacity : 0)];
    }
  }
  const DelayRows& rows = step.target < 0 ? arguments.target : arguments.slots;
  float* data = rows.data + (step.target < 0 ? ~step.target : step.target) * rows.stride;
#pragma unroll
  for (int turn = 0; turn < items_per_thread; ++turn) {
    const Offset i = first + turn * block_nthread;
    if (i < end) data[rows.position + i] = sums[turn];
  }
}
