#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

struct BlendArguments {
  /// The output, the results, and the column less the row.
  Nest<3> nest;
  double alpha;
  double beta;
  /// Where the diagonal is in the first row, or -1 if the whole matrix is written.
  Offset diagonal;
  /// For the four real products of complex integers: from those of a real part to those of an
  /// imaginary part, and the sign of that part.
  Offset left_step;
  Offset right_step;
  double left_sign;
  double right_sign;
};

}  // namespace bifrost::detail::gpu
