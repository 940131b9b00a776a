#pragma once

#include <bifrost/core/array/nest.cuh>
#include <bifrost/core/jit/numbers.cuh>

// Explicit indexing in `map`.

namespace bifrost::detail::jit {

using gpu::Offset;

/// One number for each axis: `_`, or a shape.
template <int n>
struct Indices {
  int values[n == 0 ? 1 : n];

  __device__ __forceinline__ int& operator[](int axis) {
    return values[axis < 0 ? axis + n : axis];
  }
  __device__ __forceinline__ int operator[](int axis) const {
    return values[axis < 0 ? axis + n : axis];
  }
  __device__ __forceinline__ static constexpr int size() { return n; }
};

template <int n, class T, class = Integer<T>>
__device__ __forceinline__ Indices<n> filled(T value) {
  Indices<n> result;
  for (int& entry : result.values) entry = static_cast<int>(value);
  return result;
}

#define BIFROST_ENTRYWISE(op)                                                               \
  template <int n, int m>                                                                   \
  __device__ __forceinline__ Indices<n> operator op(Indices<n> a, const Indices<m>& b) {    \
    static_assert(n == m, "the index vectors have different numbers of axes");              \
    for (int axis = 0; axis < n; ++axis) a.values[axis] = a.values[axis] op b.values[axis]; \
    return a;                                                                               \
  }                                                                                         \
  template <int n, class T, class = Integer<T>>                                             \
  __device__ __forceinline__ Indices<n> operator op(const Indices<n>& a, T b) {             \
    return a op filled<n>(b);                                                               \
  }                                                                                         \
  template <int n, class T, class = Integer<T>>                                             \
  __device__ __forceinline__ Indices<n> operator op(T a, const Indices<n>& b) {             \
    return filled<n>(a) op b;                                                               \
  }                                                                                         \
  template <int n, class T>                                                                 \
  __device__ __forceinline__ Indices<n>& operator op##=(Indices<n>& a, const T & b) {       \
    return a = a op b;                                                                      \
  }
BIFROST_ENTRYWISE(+)
BIFROST_ENTRYWISE(-)
BIFROST_ENTRYWISE(*)
BIFROST_ENTRYWISE(/)
BIFROST_ENTRYWISE(%)

template <int n>
__device__ __forceinline__ Indices<n> operator-(const Indices<n>& a) {
  return 0 - a;
}

template <class T>
struct IndexCount {
  static constexpr int value = 1;
  static constexpr bool is_vector = false;
};
template <int n>
struct IndexCount<Indices<n>> {
  static constexpr int value = n;
  static constexpr bool is_vector = true;
};

/// An axis of length 1 has the stride 0.
template <int rank>
struct Layout {
  Offset lengths[rank == 0 ? 1 : rank];
  Offset strides[rank == 0 ? 1 : rank];

  /// Tells the compiler what the caller has checked.
  __device__ __forceinline__ void assume_contiguous_rows() {
    strides[rank == 0 ? 0 : rank - 1] = 1;
  }
};

template <class T, int rank>
class Indexed {
 public:
  __device__ __forceinline__ Indexed(T* data, const Layout<rank>& layout)
      : data_(data), layout_(layout) {}

  __device__ __forceinline__ int shape(int axis) const {
    return static_cast<int>(layout_.lengths[axis < 0 ? axis + rank : axis]);
  }
  __device__ __forceinline__ Indices<rank> shape() const {
    Indices<rank> result{};
    for (int axis = 0; axis < rank; ++axis) result[axis] = shape(axis);
    return result;
  }
  __device__ __forceinline__ Offset size() const {
    Offset product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= layout_.lengths[axis];
    return product;
  }

  /// An index vector with more axes than the array broadcasts it.
  template <class... Parts>
  __device__ __forceinline__ T& operator()(const Parts&... parts) const {
    constexpr int count = (0 + ... + IndexCount<Parts>::value);
    static_assert(count == rank || (count > rank && (false || ... || IndexCount<Parts>::is_vector)),
                  "an array needs one index for each of its axes");
    Offset offset = 0;
    [[maybe_unused]] int axis = rank - count;
    (step(parts, axis, offset), ...);
    return data_[offset];
  }

 private:
  template <class Part>
  __device__ __forceinline__ void step(const Part& part, int& axis, Offset& offset) const {
    if constexpr (IndexCount<Part>::is_vector) {
      for (int i = 0; i < part.size(); ++i) step(part.values[i], axis, offset);
    } else {
      // An int minus an unsigned is unsigned, but is meant to be negative.
      const Offset index =
          sizeof(part) == sizeof(int) ? static_cast<int>(part) : static_cast<Offset>(part);
      if (axis >= 0)
        offset += (index < 0 ? index + layout_.lengths[axis] : index) * layout_.strides[axis];
      ++axis;
    }
  }

  T* data_;
  const Layout<rank>& layout_;
};

}  // namespace bifrost::detail::jit
