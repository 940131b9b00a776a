#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

/// Whether the ranges of addresses that two arrays span have any in common.
bool may_overlap(const ArrayView& a, const ArrayView& b);

/// The GPU that holds a `cuda` array, and for any other this thread's.
int gpu_for(const ArrayView& array);

/// Where an address from elsewhere lies. Throws if neither the host nor a GPU in use can read it.
Space space_of(const void* address);

/// The array as a GPU's kernels take it. Throws if it is not aligned to its elements.
ArrayView for_kernels(const ArrayView& array);

}  // namespace bifrost::detail
