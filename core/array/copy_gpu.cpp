#include <bifrost/core/array/copy.cuh>
#include <bifrost/core/array/copy_gpu.hpp>
#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>

namespace bifrost::detail {
namespace {

constexpr int target = 0;
constexpr int source = 1;

// With fewer than this on either side most of a tile would be empty, and the caches do better.
constexpr Index least_tiled_length = 12;

bool is_run_of_bytes(const LoopNest& loops, const ArrayView& from, const ArrayView& to) {
  return loops.nloop() == 1 && loops[0].strides[target] == 1 && loops[0].strides[source] == 1 &&
         from.bit_offset() == 0 && to.bit_offset() == 0 &&
         to.size() * to.dtype().element_nbit() % 8 == 0;
}

// Joins neighbouring elements into the widest words that both sides allow. Returns their bits.
Index join_into_words(LoopNest& loops, const ArrayView& from, const ArrayView& to) {
  const Index nbit = to.dtype().element_nbit();
  for (Index width = LoopNest::widest_nbit / nbit; width > 1 && width * nbit >= 8; width /= 2) {
    if (!loops.can_widen(target, to, width) || !loops.can_widen(source, from, width)) continue;
    loops.widen(width);
    for (int level = 0; level < loops.nloop(); ++level) {
      for (const int side : {target, source}) loops[level].strides[side] /= width;
    }
    return width * nbit;
  }
  return nbit;
}

cuda::Program program_for(Index word_nbit) {
  return {"core/array/copy.cu", {{"WORD_NBIT", word_nbit}}};
}

void transpose(LoopNest loops, int row_level, Index word_nbit, const ArrayView& from,
               const ArrayView& to) {
  const Index length = gpu::tile_length(static_cast<int>(word_nbit));
  const LoopNest::Loop rows = loops[row_level];
  const LoopNest::Loop columns = loops[0];
  loops[0] = {divide_up(columns.count, length), {length, columns.strides[source] * length, length}};
  loops[row_level] = {divide_up(rows.count, length),
                      {rows.strides[target] * length, length, 0, length}};
  const gpu::TransposeArguments arguments{loops.for_gpu<4>({to, from}), columns.count, rows.count,
                                          columns.strides[source], rows.strides[target]};
  program_for(word_nbit).launch("transpose", {loops.nitem(), gpu::block_nthread}, &arguments);
}

void move_words(const LoopNest& loops, Index word_nbit, const ArrayView& from,
                const ArrayView& to) {
  const gpu::Nest<2> nest = loops.for_gpu<2>({to, from});
  program_for(word_nbit).launch("copy", loops.grid(gpu::items_per_thread), &nest);
}

}  // namespace

void copy_on_gpu(const ArrayView& from, const ArrayView& to) {
  LoopNest loops(to.shape(), {to.strides(), from.strides()});
  loops.follow(target);
  if (is_run_of_bytes(loops, from, to)) {
    return cuda::copy_rows({from.data()}, {to.data()}, 1, to.nbyte());
  }
  const Index word_nbit = join_into_words(loops, for_kernels(from), for_kernels(to));
  if (word_nbit >= 8 && loops[0].strides[target] == 1 && loops[0].count >= least_tiled_length) {
    for (int level = 1; level < loops.nloop(); ++level) {
      if (loops[level].strides[source] == 1 && loops[level].count >= least_tiled_length) {
        return transpose(loops, level, word_nbit, from, to);
      }
    }
  }
  move_words(loops, word_nbit, from, to);
}

void zero_on_gpu(const ArrayView& array) {
  LoopNest loops(array.shape(), {array.strides(), array.strides()});
  loops.follow(target);
  if (is_run_of_bytes(loops, array, array)) return cuda::zero(array.data(), array.nbyte());
  const Index word_nbit = join_into_words(loops, for_kernels(array), array);
  move_words(loops, word_nbit, {}, array);
}

}  // namespace bifrost::detail
