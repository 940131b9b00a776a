#pragma once

#include <bifrost/core/array/space.hpp>
#include <cstddef>
#include <memory>

namespace bifrost::detail {

/// Whether the space is more than ordinary host memory here. Gives one notice when a GPU space
/// falls back to the host, or throws if the user forbade that.
bool needs_driver(Space space);

/// Whether only a GPU can reach it.
inline bool on_gpu(Space space) { return space == Space::cuda && needs_driver(space); }

/// Zeroed memory, aligned for any vector unit: in huge pages if it is large, or on this thread's
/// GPU.
std::shared_ptr<std::byte> allocate(std::int64_t nbyte, Space space = Space::system);

/// `allocate`, as one of the `outstanding_allocations`.
std::shared_ptr<std::byte> allocate_counted(std::int64_t nbyte, Space space);

}  // namespace bifrost::detail
