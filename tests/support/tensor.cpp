#include <fmt/format.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/tests/support/tensor.hpp>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace bifrost::test {
namespace {

__extension__ using Half = _Float16;

void for_each_position(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape position = shape;
  for (Index flat = 0; flat < shape.product(); ++flat) {
    Index rest = flat;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      position[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
    visit(position);
  }
}

Index first_bit(const ArrayView& array, const Shape& position, int component) {
  const Index element =
      std::inner_product(position.begin(), position.end(), array.strides().begin(), Index{0});
  return array.bit_offset() +
         (element * array.dtype().ncomponent() + component) * array.dtype().component_nbit();
}

double decode(const ArrayView& array, Index bit) {
  const DType dtype = array.dtype();
  const int nbit = dtype.component_nbit();
  std::uint64_t raw = 0;
  std::memcpy(&raw, array.data() + (bit >> 3), std::max(1, nbit / 8));
  if (nbit < 8) raw = raw >> (8 - nbit - (bit & 7)) & ((1U << nbit) - 1);
  if (dtype.is_floating()) {
    if (nbit == 16)
      return static_cast<double>(std::bit_cast<Half>(static_cast<std::uint16_t>(raw)));
    return nbit == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(raw))
                      : std::bit_cast<double>(raw);
  }
  if (dtype.is_unsigned()) return static_cast<double>(raw);
  return static_cast<double>(static_cast<std::int64_t>(raw << (64 - nbit)) >> (64 - nbit));
}

void encode(const ArrayView& array, Index bit, double value) {
  const int nbit = array.dtype().component_nbit();
  std::uint64_t raw = 0;
  if (!array.dtype().is_floating()) {
    raw = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  } else if (nbit == 16) {
    raw = std::bit_cast<std::uint16_t>(static_cast<Half>(value));
  } else {
    raw = nbit == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                     : std::bit_cast<std::uint64_t>(value);
  }
  std::byte* place = array.data() + (bit >> 3);
  if (nbit < 8) {
    const std::uint64_t mask = ((1U << nbit) - 1) << (8 - nbit - (bit & 7));
    raw = (std::to_integer<std::uint64_t>(*place) & ~mask) | (raw << (8 - nbit - (bit & 7)) & mask);
  }
  std::memcpy(place, &raw, std::max(1, nbit / 8));
}

/// An array as the host can reach it. A GPU's bytes are moved as they lie, by no kernel of ours.
class Reachable {
 public:
  explicit Reachable(const ArrayView& array) : view(array) {
    if (!detail::on_gpu(array.space()) || array.size() == 0) return;
    Index low = 0;
    Index high = 1;
    for (int axis = 0; axis < array.rank(); ++axis) {
      (array.strides()[axis] < 0 ? low : high) += (array.shape()[axis] - 1) * array.strides()[axis];
    }
    const Index nbit = array.dtype().element_nbit();
    first_ = array.restrided({}, {}, low).data();
    bytes_.resize((array.bit_offset() + high * nbit + 7) / 8 - (first_ - array.data()));
    move(first_, bytes_.data());
    view = ArrayView(bytes_.data() + (array.data() - first_), array.dtype(), array.shape())
               .restrided(array.shape(), array.strides(), array.bit_offset() / nbit);
  }

  void write_back() {
    if (first_ != nullptr) move(bytes_.data(), first_);
  }

  ArrayView view;

 private:
  void move(std::byte* from, std::byte* to) const {
    const detail::cuda::OnGpu owner(detail::cuda::gpu_of(first_));
    detail::cuda::copy_rows({from}, {to}, 1, std::ssize(bytes_));
    synchronize();
  }

  std::byte* first_ = nullptr;
  std::vector<std::byte> bytes_;
};

Tensor decoded(const ArrayView& array) {
  return {array.shape(), [&](const Shape& position) {
            return Number(
                decode(array, first_bit(array, position, 0)),
                array.dtype().is_complex() ? decode(array, first_bit(array, position, 1)) : 0);
          }};
}

void fill(const ArrayView& target, const Tensor& tensor) {
  Reachable reachable(target);
  const ArrayView& array = reachable.view;
  for_each_position(tensor.shape, [&](const Shape& position) {
    encode(array, first_bit(array, position, 0), tensor[position].real());
    if (array.dtype().is_complex())
      encode(array, first_bit(array, position, 1), tensor[position].imag());
  });
  reachable.write_back();
}

}  // namespace

Tensor::Tensor(const Shape& lengths, const std::function<Number(const Shape&)>& value)
    : shape(lengths) {
  values.reserve(shape.product());
  for_each_position(shape, [&](const Shape& position) { values.push_back(value(position)); });
}

Tensor::Tensor(const ArrayView& array) : Tensor(decoded(Reachable(array).view)) {}

Number Tensor::operator[](const Shape& position) const {
  Index flat = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) flat = flat * shape[axis] + position[axis];
  return values.at(flat);
}

Number Tensor::at(Shape position, int axis, Index index) const {
  position[axis] = index;
  return (*this)[position];
}

Shape Tensor::shape_with(int axis, Index length) const {
  Shape result = shape;
  result[axis] = length;
  return result;
}

Space any_space(Random& random) {
  using enum Space;
  return pick(random, 0, 4) > 0 ? cuda : pick_one<Space>(random, {system, cuda_host, cuda_managed});
}

Array to_array(const Tensor& tensor, DType dtype, Space space) {
  Array array(dtype, tensor.shape, space);
  fill(array, tensor);
  return array;
}

Tensor random_tensor(Random& random, DType dtype, const Shape& shape) {
  const Index count = !dtype.is_floating() && dtype.component_nbit() <= 16
                          ? Index{1} << dtype.component_nbit()
                          : 2000;
  const Index least = dtype.is_unsigned() ? 0 : -count / 2;
  const auto component = [&] {
    return static_cast<double>(pick(random, least, least + count - 1));
  };
  return {shape,
          [&](const Shape&) { return Number{component(), dtype.is_complex() ? component() : 0}; }};
}

ScatteredArray::ScatteredArray(Random& random, DType dtype, const Shape& shape, Space space) {
  Shape order = shape;
  std::iota(order.begin(), order.end(), 0);
  if (pick(random, 0, 2) > 0) std::shuffle(order.begin(), order.end(), random);
  Shape steps = shape;
  Shape margins = shape;
  Shape lengths = shape;
  Shape back = shape;
  for (int i = 0; i < shape.rank(); ++i) {
    const int axis = static_cast<int>(order[i]);
    steps[axis] = pick(random, 0, 5) == 0 ? 2 : 1;
    margins[axis] = pick(random, 0, 4) == 0 ? 1 : 0;
    lengths[i] = shape[axis] * steps[axis] + margins[axis];
    back[axis] = i;
  }
  memory = Array(dtype, lengths, space);
  view = memory.transposed(back);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    view = view.slice(axis, margins[axis], view.shape()[axis], steps[axis]);
    if (pick(random, 0, 5) == 0) view = view.reversed(axis);
  }
}

ScatteredArray::ScatteredArray(Random& random, DType dtype, const Tensor& values, Space space)
    : ScatteredArray(random, dtype, values.shape, space) {
  fill(view, values);
}

std::string difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape != expected.shape) {
    return fmt::format("shape {} is not {}", actual.shape.to_string(), expected.shape.to_string());
  }
  double largest = 0;
  for (const Number value : expected.values) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    const Number got = actual.values[i];
    const Number wanted = expected.values[i];
    if (std::abs(got - wanted) <= tolerance * largest) continue;
    return fmt::format("element {} of {} is ({}, {}), not ({}, {})", i, actual.shape.to_string(),
                       got.real(), got.imag(), wanted.real(), wanted.imag());
  }
  return "";
}

}  // namespace bifrost::test
