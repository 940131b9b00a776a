#pragma once

#include <bifrost/core/jit/routine.hpp>

namespace bifrost::detail {

/// For "sum", "product", "min", "max", "argmin" and "argmax" of `value`, which has that type.
///
/// Sums and products are kept in 64 bits. A NaN is both the least and the greatest, and complex
/// numbers are ordered by their real parts first. The last two have the fields `value` and `index`.
Reducer standard_reducer(std::string_view operation, const std::string& name,
                         const std::string& value, DType dtype);

}  // namespace bifrost::detail
