#pragma once

#include <cuda.h>

namespace emulated {

/// Abandons the work under way if anything has written just beside an allocation of that GPU.
void check_margins(int gpu);

/// Whether the bytes lie within one piece of that GPU's memory, or of managed memory.
bool is_reachable(const void* start, std::size_t nbyte, int gpu);

}  // namespace emulated
