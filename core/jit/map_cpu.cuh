#pragma once

// Runs the body of a `map` over a range of items. `map_source.cpp` says what precedes this.

// The compiler checks each integer division, and calls this where the processor would trap.
extern "C" {
__attribute__((visibility("default"))) void (*map_on_division_by_zero)();
void __ubsan_handle_divrem_overflow_abort(void*, void*, void*) {
  map_on_division_by_zero();
  __builtin_unreachable();
}
}

namespace bifrost::detail::jit {

// With `unit`, every stride is a constant, which gives whole-vector loads and stores.
template <bool unit>
__forceinline__ void run_row(const Arguments& arguments, const Offset (&first)[noperand],
                             int count) {
  Values values = arguments.values;
  const auto step = [&](int k, Offset if_unit) {
    return unit ? if_unit : arguments.nest.operands[k].strides[0];
  };
#define BIFROST_START(k, T, if_unit)                                                    \
  T* const start##k = reinterpret_cast<T*>(arguments.nest.operands[k].data) + first[k]; \
  const Offset step##k = step(k, if_unit);
#define BIFROST_START_ELEMENT(k, T, store) BIFROST_START(k, T, 1)
#define BIFROST_START_ARRAY(k, T) \
  BIFROST_START(k, T, 0)          \
  if (unit) values.layout##k.assume_contiguous_rows();
#define BIFROST_START_INDEX(k)                                \
  const int start##k = static_cast<int>(first[k]);            \
  const int step##k = static_cast<int>(step(k, k == nindex)); \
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
#endif
  for (int i = 0; i < count; ++i) {
    _body(values, {BIFROST_INDICES(BIFROST_PASS_INDEX)},
          first[0] + i * frame_step BIFROST_ELEMENTS(BIFROST_PASS_ELEMENT)
                             BIFROST_ARRAYS(BIFROST_PASS_ARRAY));
  }
}

template <bool unit>
__forceinline__ void run_items(const Arguments& arguments, Offset item, Offset end) {
  const auto row_length = static_cast<Offset>(arguments.nest.walk.counts[0].value);
  for (Offset column = item % row_length; item < end; column = 0) {
    Offset first[noperand];
    gpu::locate(arguments.nest, item, first);
    const Offset count = min(end - item, row_length - column);
    run_row<unit>(arguments, first, static_cast<int>(count));
    item += count;
  }
}

}  // namespace bifrost::detail::jit

#define BIFROST_ENTRY(name, unit)                                                         \
  extern "C" __attribute__((visibility("default"))) void name(                            \
      const bifrost::detail::jit::Arguments* arguments, long long begin, long long end) { \
    bifrost::detail::jit::run_items<unit>(*arguments, begin, end);                        \
  }
BIFROST_ENTRY(map_unit, true)
BIFROST_ENTRY(map_strided, false)
