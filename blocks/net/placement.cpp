#include <bifrost/blocks/net/placement.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/copy/streaming.hpp>
#include <cstring>

namespace bifrost::detail::net {
namespace {

// With a size that is known here, a row is a move or two and not a call.
template <Index known_nbyte>
void copy_rows(const std::byte* from, Index from_stride, std::byte* to, Index to_stride, Index nrow,
               Index nbyte) {
#pragma GCC unroll 8
  for (Index row = 0; row < nrow; ++row) {
    std::memcpy(to + row * to_stride, from + row * from_stride,
                known_nbyte > 0 ? known_nbyte : nbyte);
  }
}

auto row_copier(Index nbyte) {
  switch (nbyte) {
    case 1: return copy_rows<1>;
    case 2: return copy_rows<2>;
    case 4: return copy_rows<4>;
    case 8: return copy_rows<8>;
    case 16: return copy_rows<16>;
    case 32: return copy_rows<32>;
    case 64: return copy_rows<64>;
    default: return copy_rows<0>;
  }
}

}  // namespace

Placement::Placement(const Header& header, const Shape& extent)
    : shape_(header.shape(extent[0])), extent_(extent), element_nbit_(header.dtype.element_nbit()) {
  int last_split = 0;
  for (int axis = 1; axis < shape_.rank(); ++axis) {
    if (extent[axis] < 1 || shape_[axis] % extent[axis] != 0) {
      fail("axis '{}' has {} entries, which packets of {} do not divide", header.axes[axis].label,
           shape_[axis], extent[axis]);
    }
    if (extent[axis] < shape_[axis]) last_split = axis;
    nsource_ *= shape_[axis] / extent[axis];
  }
  const Index payload_nbit = checked_product(extent.product(), element_nbit_);
  if (payload_nbit % 8 != 0) fail("a payload would have {} bits, not whole bytes", payload_nbit);
  source_nbyte_ = payload_nbit / 8;

  const Shape strides = dense_strides(shape_);
  const Index row_nbit = extent[last_split] * strides[last_split] * element_nbit_;
  has_whole_bytes_ = row_nbit % 8 == 0;
  nrow_ = payload_nbit / row_nbit;
  row_nbyte_ = row_nbit / 8;
  // Rows are evenly spaced, since no format splits an axis between two that it takes several of.
  int row_axis = std::max(0, last_split - 1);
  while (row_axis > 0 && extent[row_axis] == 1) --row_axis;
  row_stride_ = strides[row_axis] * element_nbit_ / 8;
  copy_rows_ = row_copier(row_nbyte_);
  scatter_rows_ = row_nbyte_ % 64 == 0 || row_nbyte_ >= 1024 ? stream_rows : copy_rows_;
  offsets_.reserve(nsource_);
  for (Index source = 0; source < nsource_; ++source) {
    offsets_.push_back(offset_of(box(0, source).begin, strides) * element_nbit_ / 8);
  }
}

Box Placement::whole_box(Index set) const {
  return Box::whole(shape_).with(0, set * nframe(), nframe());
}

Box Placement::box(Index set, Index source) const {
  Box result = Box::whole(extent_).with(0, set * nframe(), nframe());
  for (int axis = shape_.rank() - 1; axis > 0; --axis) {
    const Index ntile = shape_[axis] / extent_[axis];
    result.begin[axis] = source % ntile * extent_[axis];
    source /= ntile;
  }
  return result;
}

void Placement::append_boxes(Index set, Index source, Range bytes, std::vector<Box>& boxes) const {
  const Box all = box(set, source);
  const Shape strides = dense_strides(extent_);
  const Index end = divide_up(bytes.end * 8, element_nbit_);
  for (Index element = bytes.begin * 8 / element_nbit_; element < end;) {
    // The largest box that starts here: one entry of each axis before `axis`, and all after it.
    int axis = 0;
    while (element % strides[axis] != 0 || element + strides[axis] > end) ++axis;
    Box part = all;
    for (int outer = 0; outer <= axis; ++outer) {
      part.begin[outer] += element / strides[outer] % extent_[outer];
      part.extent[outer] = 1;
    }
    part.extent[axis] = std::min(all.end(axis) - part.begin[axis], (end - element) / strides[axis]);
    element += part.extent.product();
    boxes.push_back(part);
  }
}

}  // namespace bifrost::detail::net
