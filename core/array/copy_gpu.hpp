#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

// These are queued on this thread's GPU, which must hold the arrays.
void copy_on_gpu(const ArrayView& from, const ArrayView& to);
void zero_on_gpu(const ArrayView& array);

}  // namespace bifrost::detail
