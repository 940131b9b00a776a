#pragma once

#include <bifrost/core/jit/division.cuh>

// Runs the body of a `map` over a range of items. `map_source.cpp` says what precedes this.

#ifndef BIFROST_STREAMED
#define BIFROST_STREAMED 0
#endif

namespace bifrost::detail::jit {

// Runs `count` items of a row. With `unit`, every stride is a constant, which gives
// whole-vector loads and stores. With a `buffer`, the streamed operand is written there instead.
template <bool unit, bool buffered = false>
__forceinline__ void run_row(const Arguments& arguments, Values& values,
                             const Offset (&first)[noperand], int begin, int count,
                             void* buffer = nullptr) {
  const auto step = [&](int k, Offset if_unit) {
    return unit ? if_unit : arguments.nest.operands[k].strides[0];
  };
#define BIFROST_START(k, T, if_unit)       \
  const Offset step##k = step(k, if_unit); \
  T* const start##k =                      \
      buffered && k == BIFROST_STREAMED    \
          ? static_cast<T*>(buffer)        \
          : reinterpret_cast<T*>(arguments.nest.operands[k].data) + first[k] + begin * step##k;
#define BIFROST_START_ELEMENT(k, T, store) BIFROST_START(k, T, 1)
#define BIFROST_START_ARRAY(k, T) \
  BIFROST_START(k, T, 0)          \
  if (unit) values.layout##k.assume_contiguous_rows();
#define BIFROST_START_INDEX(k)                                       \
  const int step##k = static_cast<int>(step(k, k == nindex));        \
  const int start##k = static_cast<int>(first[k]) + begin * step##k; \
  if (start##k < 0 || step##k < 0) __builtin_unreachable();
  BIFROST_ELEMENTS(BIFROST_START_ELEMENT)
  BIFROST_ARRAYS(BIFROST_START_ARRAY)
  BIFROST_INDICES(BIFROST_START_INDEX)
  const Offset frame_step = step(0, 0);

#define BIFROST_PASS_ELEMENT(k, T, store) , start##k[i * step##k]
#define BIFROST_PASS_ARRAY(k, T) , start##k + i* step##k
#define BIFROST_PASS_INDEX(k) start##k + i *step##k,
  // Items run in no defined order, so none may depend on another.
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
// Unrolled first, a short loop would not be vectorised.
#pragma GCC unroll 1
#endif
  for (int i = 0; i < count; ++i) {
    _body(values, {BIFROST_INDICES(BIFROST_PASS_INDEX)},
          first[0] + (begin + i) * frame_step BIFROST_ELEMENTS(BIFROST_PASS_ELEMENT)
                                       BIFROST_ARRAYS(BIFROST_PASS_ARRAY));
  }
}

template <bool unit>
__noinline__ void run_plainly(const Arguments& arguments, const Offset (&first)[noperand],
                              int begin, int count) {
  Values values = arguments.values;
  run_row<unit>(arguments, values, first, begin, count);
}

// Writes whole cache lines past the cache, which saves reading them first.
void run_streaming(const Arguments& arguments, const Offset (&first)[noperand], int, int count) {
  int done = 0;
#if BIFROST_STREAMED > 0 && defined(__AVX__) && !defined(__clang__)
  using Half = long long __attribute__((vector_size(32), may_alias));
  constexpr int line = 2 * sizeof(Half);
  constexpr int size = BIFROST_STREAMED_SIZE;
  constexpr int length = size < 4 ? line / size : line / 4;
  // Copies, which no store can be suspected of changing.
  const Arguments own = arguments;
  Offset own_first[noperand];
  memcpy(own_first, first, sizeof(own_first));
  Values values = arguments.values;
  char* const row = own.nest.operands[BIFROST_STREAMED].data + first[BIFROST_STREAMED] * size;
  const auto misfit = static_cast<int>(-reinterpret_cast<size_t>(row) % line);
  done = misfit % size == 0 ? min(count, misfit / size) : count;
  run_plainly<true>(arguments, first, 0, done);
  for (; done + length <= count; done += length) {
    Half buffer[length * size / sizeof(Half)];
    run_row<true, true>(own, values, own_first, done, length, buffer);
    Half* target = reinterpret_cast<Half*>(row + Offset{done} * size);
    for (const Half& half : buffer) __builtin_ia32_movntdq256(target++, half);
  }
  __builtin_ia32_sfence();
#endif
  run_plainly<true>(arguments, first, done, count - done);
}

template <int size>
__noinline__ void spread(const char* __restrict__ element, int count, char* __restrict__ copies) {
  for (int i = 0; i < count; ++i) memcpy(copies + i * size, element, size);
}

// Repeats the elements that are the same all along the row, so that every stride is 1.
void run_spreading(const Arguments& arguments, const Offset (&first)[noperand], int, int count) {
  constexpr int length = 256;
  Arguments own = arguments;
  Offset own_first[noperand];
  memcpy(own_first, first, sizeof(own_first));
#define BIFROST_SPREAD(k, T, store)                                                                \
  alignas(64) char copies##k[length * sizeof(T)];                                                  \
  if (gpu::Operand& operand = own.nest.operands[k]; operand.strides[0] == 0) {                     \
    spread<sizeof(T)>(operand.data + first[k] * Offset{sizeof(T)}, min(length, count), copies##k); \
    operand.data = copies##k;                                                                      \
  }
#define BIFROST_REWIND(k, T, store) \
  if (own.nest.operands[k].strides[0] == 0) own_first[k] = -done;
  BIFROST_ELEMENTS(BIFROST_SPREAD)
  for (int done = 0; done < count; done += length) {
    BIFROST_ELEMENTS(BIFROST_REWIND)
    run_plainly<true>(own, own_first, done, min(length, count - done));
  }
}

using Run = void(const Arguments&, const Offset (&first)[noperand], int begin, int count);

__attribute__((noipa)) void for_each_row(const Arguments& arguments, Offset item, Offset end,
                                         Run* run) {
  const auto row_length = static_cast<Offset>(arguments.nest.walk.counts[0].value);
  for (Offset column = item % row_length; item < end; column = 0) {
    Offset first[noperand];
    gpu::locate(arguments.nest, item, first);
    const Offset count = min(end - item, row_length - column);
    run(arguments, first, 0, static_cast<int>(count));
    item += count;
  }
}

#define BIFROST_ENTRY(name, run)                                                          \
  extern "C" __attribute__((visibility("default"))) void name(const Arguments* arguments, \
                                                              Offset begin, Offset end) { \
    for_each_row(*arguments, begin, end, run);                                            \
  }
BIFROST_ENTRY(map_strided, run_plainly<false>)
BIFROST_ENTRY(map_unit, run_plainly<true>)
BIFROST_ENTRY(map_streaming, run_streaming)
BIFROST_ENTRY(map_spreading, run_spreading)

}  // namespace bifrost::detail::jit
