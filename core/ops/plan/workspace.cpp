#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/nest.cuh>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/copy/streaming.hpp>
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

void convert_past_cache(WorkerPool& pool, const ArrayView& in, const ArrayView& out) {
  constexpr Index tile_nrow = 512;
  constexpr Index tile_length = 64;
  const Index nrow = out.shape()[0];
  const Index length = out.shape()[1];
  if (on_gpu(out.space()) || nrow < tile_nrow / 2 || in.strides()[1] == 1)
    return convert_with(pool, in, out);
  pool.run(divide_up(length, tile_length), [&](Index task) {
    for (Index row = 0; row < nrow; row += tile_nrow) {
      const Box box{
          {row, task * tile_length},
          {std::min(tile_nrow, nrow - row), std::min(tile_length, length - task * tile_length)}};
      Scratch scratch;
      const ArrayView tile =
          scratch.array("f32", {box.extent[0], pitch_for(tile_length)}).slice(1, 0, box.extent[1]);
      convert(in.window(box), tile);
      stream_rows(tile.data(), 4 * tile.strides()[0], out.window(box).data(), 4 * out.strides()[0],
                  box.extent[0], 4 * box.extent[1]);
    }
    finish_streaming();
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
