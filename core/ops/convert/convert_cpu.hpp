#pragma once

#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail {

/// Converts `n` consecutive real components. Spare bits of a last packed byte become zero.
void convert_components(const std::byte* in, DType from, std::byte* out, DType to, Index n,
                        const Conversion& how);

}  // namespace bifrost::detail
