#pragma once

// The kernels that run the body of a `map`. `map_source.cpp` says what precedes this.

namespace bifrost::detail::jit {

#define BIFROST_PLACE(k, T) (reinterpret_cast<T*>(arguments.nest.operands[k].data) + offsets[k])

extern "C" __global__ void __launch_bounds__(gpu::block_nthread)
    map_strided(BIFROST_ARGUMENT Arguments arguments) {
  const Offset item = gpu::item_of_thread(0, 1);
  if (item >= arguments.nest.walk.nitem) return;
  Offset offsets[noperand];
  gpu::locate(arguments.nest, item, offsets);
#define BIFROST_PASS_ELEMENT(k, T, store) , *BIFROST_PLACE(k, T)
#define BIFROST_PASS_ARRAY(k, T) , BIFROST_PLACE(k, T)
#define BIFROST_PASS_INDEX(k) static_cast<int>(offsets[k]),
  _body(arguments.values, {BIFROST_INDICES(BIFROST_PASS_INDEX)},
        offsets[0] BIFROST_ELEMENTS(BIFROST_PASS_ELEMENT) BIFROST_ARRAYS(BIFROST_PASS_ARRAY));
}

#if BIFROST_WIDTH > 1

template <class T>
struct Writable {
  using Type = gpu::Pack<T, BIFROST_WIDTH>;
};
template <class T>
struct Writable<const T> : Writable<T> {};

// For an array that the body does not touch, the compiler sees that nothing can differ.
template <class Pack>
__device__ __forceinline__ bool differ(const Pack& a, const Pack& b) {
  bool any = false;
#pragma unroll
  for (unsigned i = 0; i < sizeof(Pack); ++i) {
    any |= reinterpret_cast<const char*>(&a)[i] != reinterpret_cast<const char*>(&b)[i];
  }
  return any;
}

enum Store { never, if_changed, always };

// Each item is BIFROST_WIDTH neighbouring elements, which move as one and are worked on in
// registers.
extern "C" __global__ void __launch_bounds__(gpu::block_nthread)
    map_unit(BIFROST_ARGUMENT Arguments arguments) {
  const Offset item = gpu::item_of_thread(0, 1);
  if (item >= arguments.nest.walk.nitem) return;
  Offset offsets[noperand];
  gpu::locate(arguments.nest, item, offsets);
#define BIFROST_LOAD(k, T, store)                                 \
  auto* const place##k = (Writable<T>::Type*)BIFROST_PLACE(k, T); \
  const auto before##k = *place##k;                               \
  auto pack##k = before##k;
#define BIFROST_PASS_REGISTER(k, T, store) , pack##k.values[i]
#define BIFROST_STORE(k, T, store) \
  if (store == always || (store == if_changed && differ(before##k, pack##k))) *place##k = pack##k;
  BIFROST_ELEMENTS(BIFROST_LOAD)
#pragma unroll
  for (int i = 0; i < BIFROST_WIDTH; ++i) {
    _body(arguments.values, {}, offsets[0] BIFROST_ELEMENTS(BIFROST_PASS_REGISTER));
  }
  BIFROST_ELEMENTS(BIFROST_STORE)
}

#endif

}  // namespace bifrost::detail::jit
