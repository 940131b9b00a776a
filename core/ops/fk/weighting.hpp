#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost::detail {

/// Appends a transform that takes any type at face value, and gives every frequency. An inverse is
/// divided by the number of points.
void add_full_fft(Plan& plan, const std::vector<int>& axes, bool inverse);

/// Appends a product with `weight`, an expression of the indices `row` and `column` on those axes,
/// and the inverse transform over both.
void add_weighted_inverse(Plan& plan, int row_axis, int column_axis, const std::string& weight,
                          bool keeps_only_real);

}  // namespace bifrost::detail
