#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

/// Copies between arrays of one type and shape, on the calling thread. Nothing is checked.
void strided_copy(const ArrayView& from, const ArrayView& to);

void fill_zero(const ArrayView& array);

}  // namespace bifrost::detail
