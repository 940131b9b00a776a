#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {

void Shape::insert(int axis, Index value) {
  if (rank_ == max_rank) detail::fail("an array cannot have more than {} axes", max_rank);
  for (int i = rank_; i > axis; --i) values_[i] = values_[i - 1];
  values_[axis] = value;
  ++rank_;
}

void Shape::erase(int axis) {
  --rank_;
  for (int i = axis; i < rank_; ++i) values_[i] = values_[i + 1];
}

Shape Shape::permuted(const Shape& order) const {
  Shape result = order;
  for (Index& entry : result) entry = values_[entry];
  return result;
}

std::string Shape::to_string() const {
  std::string text = "[";
  for (int axis = 0; axis < rank_; ++axis) {
    text += fmt::format("{}{}", axis == 0 ? "" : ", ", values_[axis]);
  }
  return text + "]";
}

}  // namespace bifrost
