#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

enum class Combine : std::uint8_t { sum, min, max };

/// Combines each `group` neighbours of `in` along `axis`, in the floating type of `out`. Unless
/// `overwrite`, what `out` holds takes part too. NaN spreads.
void combine_groups(const ArrayView& in, int axis, Index group, Combine how, bool overwrite,
                    const ArrayView& out);

void divide(const ArrayView& array, double divisor);

}  // namespace bifrost::detail
