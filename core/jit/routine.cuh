#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// How a routine's work is shared out. Rows that are few and long are cut into pieces. Each pass
/// is then two calls: one reduces the pieces, and one merges them and finishes the rows.
struct Split {
  Offset npiece;
  Offset piece_length;
  Offset pass;
  /// A state for each piece and row, with the rows fastest.
  char* partials;
  /// One for each row.
  char* carried;
  /// On a GPU: how many threads share a row, and how far apart they are in their block.
  int nmember;
  int member_stride;
};

}  // namespace bifrost::detail::gpu
