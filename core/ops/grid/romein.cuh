#pragma once

#include <bifrost/core/ops/visibilities/layouts.cuh>

namespace bifrost::detail::gpu {

/// Dense arrays, with the leading axes as one of `nplane`.
struct RomeinArguments {
  const void* values;
  const int* xs;
  const int* ys;
  const void* kernels;
  void* grid;
  Offset nplane;
  Offset nvis;
  Offset side;
  Offset ny;
  Offset nx;
};

/// The values that one thread of a GPU goes through.
constexpr Offset romein_run = 128;

#ifdef __CUDACC_RTC__

/// Romein's method. A thread takes the one cell of each patch that has its remainders, and so
/// keeps its sum in registers for as long as the patches stay near one another.
template <class T>
struct HeldCell {
  Pair<T>* grid;
  Offset cell = -1;
  Pair<T> sum{0, 0};

  __device__ __forceinline__ void flush() {
    if (cell >= 0) {
      atomicAdd(&grid[cell].re, sum.re);
      atomicAdd(&grid[cell].im, sum.im);
    }
    sum = {0, 0};
  }
  __device__ __forceinline__ void add(Offset to, T re, T im) {
    if (to != cell) flush();
    cell = to;
    sum = {sum.re + re, sum.im + im};
  }
};

/// How far from a patch's corner the cell with that remainder lies.
__device__ __forceinline__ int place_in_patch(int corner, int remainder, int side) {
  return (remainder - corner % side + side) % side;
}

#endif

}  // namespace bifrost::detail::gpu
