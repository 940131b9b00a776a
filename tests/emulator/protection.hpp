#pragma once

#include <cuda.h>

#include <functional>

// Keeps each GPU's memory to itself, where the processor has protection keys, and turns the faults
// of kernels into the driver's errors.

namespace emulated {

inline constexpr int every_gpu = -1;

/// Makes pages readable and writable for that GPU's work, and for nothing else.
void give_to_gpu(void* start, std::size_t nbyte, int gpu);

/// Runs `work` with access to a GPU's memory. After a fault it is left where it stood.
CUresult run_protected(int gpu, const std::function<void()>& work);

/// Ends the work that `run_protected` is running.
[[noreturn]] void abandon(CUresult error);

}  // namespace emulated
