#include <bifrost/core/array/nest.cuh>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost::detail {

void convert_with(WorkerPool& pool, const ArrayView& in, const ArrayView& out) {
  if (out.size() == 0) return;
  if (on_gpu(out.space())) return convert(in, out);
  // Near-square tiles suit a transposition as well as a plain copy.
  constexpr Index tile_size = 1 << 16;
  Shape tile = out.shape();
  while (tile.product() > tile_size) {
    Index& longest = *std::ranges::max_element(tile);
    longest = longest > 32 ? round_up(longest / 2, 16) : divide_up(longest, 2);
  }
  Shape counts = tile;
  for (int axis = 0; axis < tile.rank(); ++axis)
    counts[axis] = divide_up(out.shape()[axis], tile[axis]);
  pool.run(counts.product(), [&](Index number) {
    Box box{tile, tile};
    for (int axis = tile.rank() - 1; axis >= 0; number /= counts[axis--]) {
      box.begin[axis] *= number % counts[axis];
      box.extent[axis] = std::min(tile[axis], out.shape()[axis] - box.begin[axis]);
    }
    convert(in.window(box), out.window(box));
  });
}

cuda::Grid grid_for(Index nitem) {
  return {divide_up(nitem, gpu::block_nthread), gpu::block_nthread};
}

Array uploaded(const ArrayView& array) {
  Array copy(array.dtype(), array.shape(), Space::cuda);
  strided_copy(array, copy);
  return copy;
}

}  // namespace bifrost::detail
