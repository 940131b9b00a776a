#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// Each item combines one part of a group. The operands are the output, the input, and the number
/// of the part's first member.
struct CombineArguments {
  Nest<3> nest;
  Offset group;
  Offset part;
  Offset member_stride;
  /// From x to y in the input, and from one product to the next in the output.
  Offset pol_stride;
  Offset product_stride;
  /// The logarithm of the threads that share an item, which are within one warp.
  Offset team_shift;
  Offset overwrite;
  double divisor;
};

}  // namespace bifrost::detail::gpu
