#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// Each item is a tile. The operands are the target, the source, and the tile's first column and
/// row. Columns are neighbours in the target, and rows in the source.
struct TransposeArguments {
  Nest<4> tiles;
  Offset ncolumn;
  Offset nrow;
  Offset source_column_stride;
  Offset target_row_stride;
};

constexpr int tile_length(int word_nbit) { return word_nbit <= 32 ? 64 : 32; }

}  // namespace bifrost::detail::gpu
