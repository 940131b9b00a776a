#pragma once

#include <bifrost/core/array/array.hpp>

// An order lists axes from the slowest in memory to the fastest.
namespace bifrost::detail {

Shape natural_order(int rank);
Shape inverse_order(const Shape& order);
void check_permutation(const Shape& order, int rank);

/// The axes by falling magnitude of `keys`. Ties keep their order.
Shape descending_order(const Shape& keys);

Shape with_fastest(Shape order, int axis);
Shape with_slowest(Shape order, int axis);

Shape dense_strides(const Shape& shape);
Shape dense_strides(const Shape& shape, const Shape& order);

/// Whether the elements fill their memory without holes, in that order.
bool is_dense(const ArrayView& array, const Shape& order);

/// Repeats the axes of length 1, and adds leading ones, as NumPy does. Nothing if it cannot.
std::optional<ArrayView> broadcast_to(const ArrayView& array, const Shape& shape);

/// The real and imaginary parts of a complex array, along a new last axis.
ArrayView components_of(const ArrayView& array);

/// The number of elements between neighbours on `axis`, if `shape` is dense in `order`.
inline Index inner_size(const Shape& shape, const Shape& order, int axis) {
  return dense_strides(shape, order)[axis];
}

/// Steps `position` through `shape`, last axis fastest. Returns false after the last.
inline bool advance(Shape& position, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

inline Index offset_of(const Shape& position, const Shape& strides) {
  Index offset = 0;
  for (int axis = 0; axis < position.rank(); ++axis) offset += position[axis] * strides[axis];
  return offset;
}

/// Two arrays of one shape as the fewest nested loops, with the last the fastest in `to`.
/// There is always at least one.
struct Loops {
  Shape count;
  Shape from_stride;
  Shape to_stride;

  Loops(const Shape& shape, const Shape& from, const Shape& to);

  struct Loop {
    Index count;
    Index from_stride;
    Index to_stride;
  };
  /// Removes one loop, for a kernel to run itself.
  Loop take(int level);
  Loop take_innermost() { return take(count.rank() - 1); }

  /// Calls `body(from_offset, to_offset)` for each pass through the remaining loops.
  template <class Body>
  void run(const Body& body) const {
    Shape position = Shape::filled(count.rank(), 0);
    do {
      body(offset_of(position, from_stride), offset_of(position, to_stride));
    } while (advance(position, count));
  }
};

}  // namespace bifrost::detail
