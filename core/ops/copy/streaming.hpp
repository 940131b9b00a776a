#pragma once

#include <bifrost/core/array/shape.hpp>
#include <cstddef>

namespace bifrost::detail {

/// Copies past the caches, and so does not first fetch what it overwrites. That pays for memory
/// that this thread has not touched lately and will not read.
void stream_rows(const std::byte* from, Index from_stride, std::byte* to, Index to_stride,
                 Index nrow, Index nbyte);
/// Must come between those copies and telling another thread of them.
void finish_streaming();

}  // namespace bifrost::detail
