#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <numeric>

namespace bifrost::detail {

Shape natural_order(int rank) {
  Shape order = Shape::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape inverse_order(const Shape& order) {
  Shape inverse = order;
  for (int i = 0; i < order.rank(); ++i) inverse[static_cast<int>(order[i])] = i;
  return inverse;
}

void check_permutation(const Shape& order, int rank) {
  unsigned seen = 0;
  for (const Index axis : order) {
    if (axis >= 0 && axis < rank) seen |= 1U << axis;
  }
  if (order.rank() != rank || seen + 1 != 1U << rank) {
    fail("the order {} must name each of the {} axes once", order.to_string(), rank);
  }
}

Shape descending_order(const Shape& keys) {
  Shape order = natural_order(keys.rank());
  // An insertion sort, because std::stable_sort allocates.
  for (int next = 1; next < keys.rank(); ++next) {
    const Index key = std::abs(keys[next]);
    for (int i = next; i > 0 && std::abs(keys[static_cast<int>(order[i - 1])]) < key; --i) {
      std::swap(order[i - 1], order[i]);
    }
  }
  return order;
}

Shape with_fastest(Shape order, int axis) {
  Index* place = std::ranges::find(order, axis);
  std::rotate(place, place + 1, order.end());
  return order;
}

Shape with_slowest(Shape order, int axis) {
  Index* place = std::ranges::find(order, axis);
  std::rotate(order.begin(), place, place + 1);
  return order;
}

Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  Index stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape dense_strides(const Shape& shape, const Shape& order) {
  return dense_strides(shape.permuted(order)).permuted(inverse_order(order));
}

bool is_dense(const ArrayView& array, const Shape& order) {
  return array.restrided(array.shape().permuted(order), array.strides().permuted(order))
      .is_contiguous();
}

std::optional<ArrayView> broadcast_to(const ArrayView& array, const Shape& shape) {
  Shape strides = Shape::filled(shape.rank(), 0);
  for (int own = 0; own < array.rank(); ++own) {
    if (array.shape()[own] == 1) continue;
    const int axis = own + shape.rank() - array.rank();
    if (axis < 0 || array.shape()[own] != shape[axis]) return std::nullopt;
    strides[axis] = array.strides()[own];
  }
  return array.restrided(shape, strides);
}

ArrayView components_of(const ArrayView& array) {
  Shape shape = array.shape();
  Shape strides = array.strides();
  for (Index& stride : strides) stride *= 2;
  shape.push_back(2);
  strides.push_back(1);
  const DType part = array.dtype().as_real();
  return ArrayView(array.data(), part, shape, strides, array.space())
      .restrided(shape, strides, array.bit_offset() / part.element_nbit());
}

Loops::Loops(const Shape& shape, const Shape& from, const Shape& to) {
  for (const Index entry : descending_order(to)) {
    const int axis = static_cast<int>(entry);
    if (shape[axis] == 1) continue;
    const int last = count.rank() - 1;
    if (last >= 0 && from_stride[last] == from[axis] * shape[axis] &&
        to_stride[last] == to[axis] * shape[axis]) {
      count[last] *= shape[axis];
      from_stride[last] = from[axis];
      to_stride[last] = to[axis];
    } else {
      count.push_back(shape[axis]);
      from_stride.push_back(from[axis]);
      to_stride.push_back(to[axis]);
    }
  }
  if (count.rank() == 0) count = from_stride = to_stride = Shape{1};
}

Loops::Loop Loops::take(int level) {
  if (level < 0) return {1, 1, 1};
  const Loop loop{count[level], from_stride[level], to_stride[level]};
  count.erase(level);
  from_stride.erase(level);
  to_stride.erase(level);
  return loop;
}

}  // namespace bifrost::detail
