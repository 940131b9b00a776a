#pragma once

// Nested loops over several strided arrays, as kernels get them. Sizes are arguments rather than
// constants, so that a gulp of another length never stalls a stream to compile.

namespace bifrost::detail::gpu {

using Offset = long long;

constexpr int max_loops = 10;
constexpr int block_nthread = 256;
/// A thread that only moves data takes this many items, so that their loads are in flight at once.
constexpr int items_per_thread = 4;

/// A loop's count, with what it takes to divide by it through a multiplication.
struct Count {
  unsigned long long value;
  unsigned long long magic;
  Offset shift;
};

/// The innermost loop comes first.
struct Walk {
  Offset nitem;
  Offset nloop;
  Count counts[max_loops];
};

/// An array, or if `data` is null only a number that follows the loops.
struct Operand {
  char* data;
  Offset first;
  Offset strides[max_loops];
};

template <int n>
struct Nest {
  Walk walk;
  Operand operands[n];
};

#if defined(__CUDACC_RTC__) || defined(BIFROST_JIT)

/// The element of each operand that belongs to an item.
template <int n>
__device__ __forceinline__ void locate(const Nest<n>& nest, Offset item, Offset (&offsets)[n]) {
  const int outermost = static_cast<int>(nest.walk.nloop) - 1;
#pragma unroll
  for (int k = 0; k < n; ++k) offsets[k] = nest.operands[k].first;
#pragma unroll 1
  for (int level = 0; level < outermost; ++level) {
    const Count& count = nest.walk.counts[level];
    const Offset quotient = (__umul64hi(item, count.magic) + item) >> count.shift;
    const Offset position = item - quotient * static_cast<Offset>(count.value);
#pragma unroll
    for (int k = 0; k < n; ++k) offsets[k] += position * nest.operands[k].strides[level];
    item = quotient;
  }
#pragma unroll
  for (int k = 0; k < n; ++k) offsets[k] += item * nest.operands[k].strides[outermost];
}

#endif
#ifdef __CUDACC_RTC__

// It keeps the argument in constant memory, even where it is indexed at run time.
#if __CUDA_ARCH__ >= 700
#define BIFROST_ARGUMENT const __grid_constant__
#else
#define BIFROST_ARGUMENT const
#endif

/// Neighbouring threads take neighbouring items.
__device__ __forceinline__ Offset item_of_thread(int turn, int nturn) {
  return (static_cast<Offset>(blockIdx.x) * nturn + turn) * block_nthread + threadIdx.x;
}

/// Values that move in as few instructions as they can.
template <class T, int n>
struct alignas(sizeof(T) * n < 16 ? sizeof(T) * n : 16) Pack {
  T values[n];
};

#endif

}  // namespace bifrost::detail::gpu
