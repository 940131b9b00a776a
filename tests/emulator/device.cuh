// Precedes a kernel's own text, and makes it C++ for the host.

#define __CUDACC_RTC__
#define __CUDA_ARCH__ 900
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("emulated_shared")))
#define threadIdx (::emulated::state.thread)
#define blockIdx (::emulated::state.block)
#define blockDim (::emulated::state.block_size)
#define gridDim (::emulated::state.grid_size)

// The linker defines these if the section exists.
extern "C" __attribute__((weak, visibility("hidden"))) char __start_emulated_shared[];
extern "C" __attribute__((weak, visibility("hidden"))) char __stop_emulated_shared[];

namespace emulated {

static BlockState state{
    {}, {}, {}, {}, nullptr, nullptr, __start_emulated_shared, __stop_emulated_shared};

template <class Argument>
Entry entry_of(void (*kernel)(Argument), int) {
  static_assert(sizeof(Argument) <= 4096, "a kernel's arguments may have 4096 bytes");
  const auto call = [](void (*function)(), const void* argument) {
    reinterpret_cast<void (*)(Argument)>(function)(*static_cast<const Argument*>(argument));
  };
  return {reinterpret_cast<void (*)()>(kernel), call, sizeof(Argument), &state};
}
inline Entry entry_of(void (*)(), long) { return {}; }

}  // namespace emulated

inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }

inline void __syncthreads() { emulated::state.barrier(); }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof(T));
  bits = emulated::state.shuffle(mask, bits, threadIdx.x % 32 ^ distance);
  memcpy(&value, &bits, sizeof(T));
  return value;
}
