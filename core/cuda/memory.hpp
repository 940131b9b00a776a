#pragma once

#include <bifrost/core/cuda/libraries.hpp>

// Freeing any of this memory first waits for every GPU.

namespace bifrost::detail::cuda {

/// Uninitialised. Device memory is on this thread's GPU.
std::shared_ptr<std::byte> allocate(Memory kind, Size nbyte);

/// What `allocate_mirrored` needs sizes to be a multiple of; 0 if that GPU cannot do it.
Size mirror_granularity(int gpu);

/// Device memory that is mapped twice, back to back. One kernel must not write through one
/// mapping and read through the other.
std::shared_ptr<std::byte> allocate_mirrored(Size nbyte);

/// Pins host memory that is mapped twice, for as long as the result lives. Nothing promises that
/// aliased pages can be pinned, so only the first mapping is, and copies are redirected to that.
std::shared_ptr<std::byte> pin_mirrored(std::shared_ptr<std::byte> memory, Size nbyte);

int gpu_of(const void* device_memory);

void zero_now(std::byte* device_memory, Size nbyte);

// These are queued. Copies may be between any two kinds of memory.
void copy_rows(Rows from, Rows to, Size nrow, Size nbyte);
void zero(std::byte* device_memory, Size nbyte);

}  // namespace bifrost::detail::cuda
