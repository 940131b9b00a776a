#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <bit>
#include <ranges>

namespace bifrost::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "The file formats are little-endian");

// Reading through a hole smaller than this is cheaper than another system call.
constexpr Index cheap_hole_nbit = Index{8} * 4096;
constexpr Index largest_buffer_nbit = Index{8} * (256 << 10);

struct Extent {
  /// The elements from the first to the last.
  Index span = 1;
  bool has_large_hole = false;
  /// The slowest axis with more than one entry.
  int outer_axis = -1;
};

Extent extent_in_file(const Shape& shape, const Shape& strides, int element_nbit) {
  Extent extent;
  const Shape order = descending_order(strides);
  for (const Index entry : std::views::reverse(order)) {
    const int axis = static_cast<int>(entry);
    if (shape[axis] == 1) continue;
    extent.has_large_hole |= (strides[axis] - extent.span) * element_nbit > cheap_hole_nbit;
    extent.span += (shape[axis] - 1) * strides[axis];
    extent.outer_axis = axis;
  }
  return extent;
}

bool same_strides(const ArrayView& array, const Shape& strides) {
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.shape()[axis] > 1 && array.strides()[axis] != strides[axis]) return false;
  }
  return true;
}

}  // namespace

void StoredArray::read_from(ReadBytes read_bytes, const Shape& begin, const ArrayView& out) const {
  if (out.size() == 0) return;
  const int nbit = dtype.element_nbit();
  const Extent extent = extent_in_file(out.shape(), strides, nbit);
  const Index first_bit = offset_of(begin, strides) * nbit;
  const bool is_one_run = extent.span == out.size() && same_strides(out, strides);
  if (is_one_run && out.dtype() == dtype && nbit >= 8 && !big_endian && !low_bits_first) {
    return read_bytes(offset + first_bit / 8, out.nbyte(), out.data());
  }

  if (extent.has_large_hole || extent.span * nbit > largest_buffer_nbit) {
    const int axis = extent.outer_axis;
    const Index half = out.shape()[axis] / 2;
    Shape middle = begin;
    middle[axis] += half;
    read_from(read_bytes, begin, out.slice(axis, 0, half));
    return read_from(read_bytes, middle, out.slice(axis, half, out.shape()[axis]));
  }

  Scratch scratch;
  const Index nbyte = divide_up(first_bit % 8 + extent.span * nbit, 8);
  std::byte* bytes = scratch.bytes(nbyte);
  read_bytes(offset + first_bit / 8, nbyte, bytes);
  for (Index i = 0, size = dtype.component_nbit() / 8; big_endian && i < nbyte; i += size) {
    std::reverse(bytes + i, bytes + i + size);
  }
  DType held = dtype;
  if (low_bits_first) {
    if (is_one_run && first_bit % 8 == 0 && out.dtype() == dtype.with_nbit(8))
      return unpack_bits(bytes, dtype, true, out.data(), out.nbyte());
    const Index ncomponent = nbyte * 8 / dtype.component_nbit();
    std::byte* wide = scratch.bytes(ncomponent);
    unpack_bits(bytes, dtype, true, wide, ncomponent);
    bytes = wide;
    held = dtype.with_nbit(8);
  }
  convert(ArrayView(bytes, held, {}).restrided(out.shape(), strides, first_bit % 8 / nbit), out);
}

}  // namespace bifrost::detail
