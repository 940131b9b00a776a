#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// One sum over a tile of time. A row below 0 is `~row` of the source or the target, and any other
/// is a slot for what lies between them.
struct DelayStep {
  int target;
  /// How much longer than the tile it is, because its users take it at several lags.
  int extra;
  int nterm;
  int rows[4];
  int offsets[4];
};

/// Rows of samples, of which the tile starts at `position`. With a capacity, each is a circle.
struct DelayRows {
  float* data;
  Offset stride;
  Offset position;
  Offset capacity;
};

constexpr int delay_block_nsample = block_nthread * items_per_thread;

struct DelayArguments {
  const DelayStep* steps;
  DelayRows source;
  DelayRows slots;
  DelayRows target;
  Offset nsample;
  Offset blocks_per_step;
};

}  // namespace bifrost::detail::gpu
