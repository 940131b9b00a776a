// Strided copies of words of WORD_NBIT bits, from 1 to 128.

#include <bifrost/core/array/copy.cuh>
#include <bifrost/core/array/elements.cuh>

using namespace bifrost::detail::gpu;

using Word = Type<WORD_NBIT == 128 ? 6421 : WORD_NBIT * 100 + 11>;
using Parts = Word::Value[Word::ncomponent];

// The operands are the target and the source. Without a source it stores zeros.
extern "C" __global__ void __launch_bounds__(block_nthread) copy(BIFROST_ARGUMENT Nest<2> nest) {
  Offset offsets[items_per_thread][2];
  Parts words[items_per_thread] = {};
#pragma unroll
  for (int turn = 0; turn < items_per_thread; ++turn) {
    const Offset item = item_of_thread(turn, items_per_thread);
    locate(nest, item, offsets[turn]);
    if (item < nest.walk.nitem && nest.operands[1].data != nullptr) {
      load<Word, 1>(nest.operands[1].data, offsets[turn][1], words[turn]);
    }
  }
#pragma unroll
  for (int turn = 0; turn < items_per_thread; ++turn) {
    if (item_of_thread(turn, items_per_thread) < nest.walk.nitem) {
      store<Word, 1>(nest.operands[0].data, offsets[turn][0], words[turn]);
    }
  }
}

// A tile passes through shared memory, so that both the loads and the stores are coalesced.
extern "C" __global__ void __launch_bounds__(block_nthread)
    transpose(BIFROST_ARGUMENT TransposeArguments arguments) {
  constexpr int length = tile_length(WORD_NBIT);
  constexpr int lines_at_once = block_nthread / length;
  // The padding puts the words of a row in different banks.
  constexpr int padding = sizeof(Parts) < 4 ? 4 / sizeof(Parts) : 1;
  __shared__ Pack<Word::Value, Word::ncomponent> tile[length][length + padding];

  Offset corner[4];
  locate(arguments.tiles, blockIdx.x, corner);
  const int ncolumn = static_cast<int>(min(arguments.ncolumn - corner[2], Offset{length}));
  const int nrow = static_cast<int>(min(arguments.nrow - corner[3], Offset{length}));
  const int lane = threadIdx.x % length;
  const int first_line = threadIdx.x / length;

  Parts words[length / lines_at_once] = {};
#pragma unroll
  for (int turn = 0; turn < length / lines_at_once; ++turn) {
    const int column = first_line + turn * lines_at_once;
    if (column < ncolumn && lane < nrow) {
      load<Word, 1>(arguments.tiles.operands[1].data,
                    corner[1] + column * arguments.source_column_stride + lane, words[turn]);
    }
  }
#pragma unroll
  for (int turn = 0; turn < length / lines_at_once; ++turn) {
#pragma unroll
    for (int part = 0; part < Word::ncomponent; ++part) {
      tile[first_line + turn * lines_at_once][lane].values[part] = words[turn][part];
    }
  }
  __syncthreads();
#pragma unroll
  for (int turn = 0; turn < length / lines_at_once; ++turn) {
    const int row = first_line + turn * lines_at_once;
    if (row < nrow && lane < ncolumn) {
      store<Word, 1>(arguments.tiles.operands[0].data,
                     corner[0] + row * arguments.target_row_stride + lane, tile[lane][row].values);
    }
  }
}
