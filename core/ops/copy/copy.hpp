#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Copies between arrays of one type and shape, in any spaces and with any strides.
void copy(const ArrayView& in, const ArrayView& out);
Array copy(const ArrayView& in, Space space);

}  // namespace bifrost
