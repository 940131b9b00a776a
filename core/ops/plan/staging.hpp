#pragma once

#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>

// Kernels work on dense arrays. These copy only when an array is not that already.
namespace bifrost::detail {

inline ArrayView densified(const ArrayView& array, const Shape& order, Scratch& scratch) {
  if (is_dense(array, order)) return array;
  const ArrayView dense = scratch.array(array.dtype(), array.shape(), order);
  strided_copy(array, dense);
  return dense;
}

/// Calls `write` with a dense array, and leaves the result in `out`.
template <class Write>
void write_densely(const ArrayView& out, const Shape& order, const Write& write) {
  // A last byte that is only partly ours must not be written whole.
  if (is_dense(out, order) && out.size() * out.dtype().element_nbit() % 8 == 0) return write(out);
  Scratch scratch(out.space());
  const ArrayView dense = scratch.array(out.dtype(), out.shape(), order);
  write(dense);
  strided_copy(dense, out);
}

template <class T>
T* pointer_to(const ArrayView& array) {
  return reinterpret_cast<T*>(array.data());
}

}  // namespace bifrost::detail
