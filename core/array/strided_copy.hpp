#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

/// Copies between arrays of one type and shape, in any spaces. Nothing is checked. If either is in
/// host memory the copy is complete on return; otherwise it is queued.
void strided_copy(const ArrayView& from, const ArrayView& to);

/// The same, except that a copy between a GPU and `cuda_host` may still be under way.
void queue_copy(const ArrayView& from, const ArrayView& to);

void fill_zero(const ArrayView& array);

// The same for host memory only, on the calling thread.
void copy_on_host(const ArrayView& from, const ArrayView& to);
void zero_on_host(const ArrayView& array);

}  // namespace bifrost::detail
