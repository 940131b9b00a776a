// The steps of an image, before and after its transform.

#include <bifrost/core/ops/grid/imager.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    turn_values(BIFROST_ARGUMENT ImagerArguments job) {
  const Offset item = item_of_thread(0, 1);
  if (item >= job.nbaseline * job.nchan) return;
  const Offset baseline = item % job.nbaseline;
  const Offset channel = item / job.nbaseline;
  job.values[baseline * job.nchan + channel] = turned_value(job, job.baselines[baseline], channel);
}

// The channels of a baseline follow one another across the grid.
extern "C" __global__ void __launch_bounds__(block_nthread)
    spread_values(BIFROST_ARGUMENT ImagerArguments job) {
  const bool is_flat = job.nplane == 1;
  const Offset item = item_of_thread(0, 1);
  const Offset number = item / (spread_side * spread_side * (is_flat ? 1 : spread_side));
  if (number >= job.nbaseline) return;
  const Baseline baseline = job.baselines[number];
  const int column = static_cast<int>(item % spread_side);
  const int row = static_cast<int>(item / spread_side % spread_side);
  const int layer = static_cast<int>(item / (spread_side * spread_side) % spread_side);
  HeldCell<float> held{job.grid};
  for (Offset channel = 0; channel < job.nchan; ++channel) {
    const Patch patch = patch_of(job, baseline, channel);
    const int u = place_in_patch(patch.x.corner, column, spread_side);
    const int v = place_in_patch(patch.y.corner, row, spread_side);
    const int w = is_flat ? 0 : place_in_patch(patch.plane.corner, layer, spread_side);
    const float weight = patch.x.weights[2 * u] * patch.y.weights[2 * v] *
                         (is_flat ? 1 : patch.plane.weights[2 * w]);
    const Pair<float> value = job.values[number * job.nchan + channel];
    held.add(
        ((patch.plane.corner + w) * job.size + patch.y.corner + v) * job.size + patch.x.corner + u,
        weight * value.re, weight * value.im);
  }
  held.flush();
}

extern "C" __global__ void __launch_bounds__(block_nthread)
    join_planes(BIFROST_ARGUMENT ImagerArguments job) {
  const Offset item = item_of_thread(0, 1);
  if (item < job.npix * job.npix) job.image[item] = pixel_of(job, item / job.npix, item % job.npix);
}
