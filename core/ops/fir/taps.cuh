#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

struct TapArguments {
  /// The output, the oldest input behind it, and that input's coefficient.
  Nest<3> nest;
  Offset ntap;
  Offset frame_step;
  Offset tap_step;
};

}  // namespace bifrost::detail::gpu
