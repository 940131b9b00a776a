#pragma once

#include <bifrost/core/array/array.hpp>

// Matrix products over the last two axes, where the result lies. Leading axes broadcast as in
// NumPy. The arrays are all real or all complex, and the result is floating. Integers are not
// rescaled, and sums of their products are exact up to 2^53 before they are stored.
namespace bifrost {

struct MatmulOptions {
  double alpha = 1;
  /// With 0, the result is not read.
  double beta = 0;
  bool conjugate_a = false;
  bool conjugate_b = false;
};

/// c = alpha a b + beta c.
void matmul(const ArrayView& a, const ArrayView& b, const ArrayView& c,
            const MatmulOptions& options = {});

/// c = alpha a^H a + beta c, in the lower triangle and on the diagonal. The rest is left as it was.
void gram(const ArrayView& a, const ArrayView& c, const MatmulOptions& options = {});

}  // namespace bifrost
