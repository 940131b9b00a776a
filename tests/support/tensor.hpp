#pragma once

#include <bifrost/bifrost.hpp>
#include <random>

namespace bifrost::test {

using Number = std::complex<double>;
using Random = std::mt19937_64;

/// From `least` to `most`, both included.
inline Index pick(Random& random, Index least, Index most) {
  return least + static_cast<Index>(random() % static_cast<std::uint64_t>(most - least + 1));
}

template <class Item>
Item pick_one(Random& random, const std::vector<Item>& items) {
  return items[random() % items.size()];
}

/// Plain values in C order, for reference results. It shares no arithmetic with the library.
struct Tensor {
  Shape shape;
  std::vector<Number> values;

  Tensor() = default;
  Tensor(const Shape& lengths, const std::function<Number(const Shape& position)>& value);
  /// Decodes the elements bit by bit.
  explicit Tensor(const ArrayView& array);

  Number operator[](const Shape& position) const;
  /// The value at `position` with one entry replaced.
  Number at(Shape position, int axis, Index index) const;
  Shape shape_with(int axis, Index length) const;
};

/// Encodes bit by bit. The values must fit.
Array to_array(const Tensor& tensor, DType dtype, Space space = Space::system);

/// Mostly `cuda`, which is a GPU's memory if the tests are run on one.
Space any_space(Random& random);

/// Any values of a type of up to 16 bits; whole numbers within +-1000 for the others.
Tensor random_tensor(Random& random, DType dtype, const Shape& shape);

/// An array of that type and shape whose axes are shuffled, spaced out or reversed in memory.
struct ScatteredArray {
  Array memory;
  ArrayView view;

  ScatteredArray(Random& random, DType dtype, const Shape& shape, Space space = Space::cuda);
  ScatteredArray(Random& random, DType dtype, const Tensor& values, Space space = Space::cuda);
};

/// Describes the first difference beyond `tolerance` times the largest value; empty if none.
std::string difference(const Tensor& actual, const Tensor& expected, double tolerance = 0);

}  // namespace bifrost::test
