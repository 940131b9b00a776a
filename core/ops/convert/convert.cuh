#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// The operands are the output and the input.
struct ConvertArguments {
  Nest<2> nest;
  double scale;
  Offset symmetric;
};

}  // namespace bifrost::detail::gpu
