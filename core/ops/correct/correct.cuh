#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

struct CorrectArguments {
  /// The output, the input, the factors and the shifts.
  Nest<4> nest;
  Offset frame_step;
};

}  // namespace bifrost::detail::gpu
