#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/reshape/reshape.hpp>
#include <bifrost/core/ops/transpose/transpose_stage.hpp>
#include <cstring>
#include <numeric>

namespace bifrost::detail {
namespace {

using Lengths = std::span<const Index>;

Index product(Lengths lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), Index{1}, std::multiplies());
}

int frame_position(const Shape& shape) {
  return static_cast<int>(std::ranges::find(shape, streamed) - shape.begin());
}

/// Follows a type and shape through the stages that it adds.
class Reshaper {
 public:
  Reshaper(DType dtype, const Shape& shape) : dtype_(dtype), shape_(shape) {}

  Stages take_stages() { return std::move(stages_); }

  /// Keeps the size of the elements.
  void reshape(const Shape& target) {
    const int frame = frame_position(shape_);
    const int target_frame = frame_position(target);
    const Lengths lengths(target.begin(), target.end());
    if (frame < shape_.rank()) {
      const Lengths inner = lengths.subspan(target_frame + 1);
      const bool same_frames =
          product(inner) == product({shape_.begin() + frame + 1, shape_.end()});
      same_frames ? replace(frame + 1, shape_.rank(), inner)
                  : replace(frame, shape_.rank(), lengths.subspan(target_frame), false);
    }
    replace(0, frame, lengths.first(target_frame));
  }

  /// Reinterprets the last axis, which must then hold whole elements.
  void retype(DType dtype) {
    if (dtype == dtype_) return;
    std::vector<WholeAxis> whole;
    if (dtype.element_nbit() != dtype_.element_nbit()) {
      if (shape_[shape_.rank() - 1] == streamed) split(shape_.rank() - 1, 1);
      Index& length = shape_[shape_.rank() - 1];
      length = length * dtype_.element_nbit() / dtype.element_nbit();
      whole.push_back({shape_.rank() - 1, length});
    }
    dtype_ = dtype;
    const auto copy_bytes = [](const ArrayView& in, const ArrayView& out, const Box&) {
      const Shape length{in.nbyte()};
      strided_copy({in.data(), "u8", length, in.space()}, {out.data(), "u8", length, out.space()});
    };
    stages_.push_back(contiguous_kernel(dtype, std::move(whole), copy_bytes));
  }

 private:
  void split(int axis, Index inner) {
    stages_.push_back(split_stage(axis, inner));
    if (shape_[axis] != streamed) shape_[axis] /= inner;
    shape_.insert(axis + 1, inner);
  }

  void merge(int axis) {
    stages_.push_back(merge_stage(axis, shape_[axis + 1]));
    if (shape_[axis] != streamed) shape_[axis] *= shape_[axis + 1];
    shape_.erase(axis + 1);
  }

  void swap_first_two() {
    Shape order = natural_order(shape_.rank());
    std::swap(order[0], order[1]);
    stages_.push_back(transpose_stage(order));
    shape_ = shape_.permuted(order);
  }

  // Turns the axes from `begin` to `end` into `wanted`, touching as few as it can.
  void replace(int begin, int end, Lengths wanted, bool trim_front = true) {
    while (trim_front && begin < end && !wanted.empty() && shape_[begin] == wanted.front()) {
      ++begin;
      wanted = wanted.subspan(1);
    }
    while (begin < end && !wanted.empty() && shape_[end - 1] == wanted.back() &&
           wanted.back() != streamed) {
      --end;
      wanted = wanted.first(wanted.size() - 1);
    }
    if (begin == end && wanted.empty()) return;
    if (begin == end) {
      split(std::max(0, begin - 1), 1);
      if (begin == 0) swap_first_two();
    }
    for (int extra = end - begin - 1; extra > 0; --extra) merge(begin);
    if (wanted.empty()) {
      if (begin == 0) swap_first_two();
      merge(std::max(0, begin - 1));
    }
    for (; wanted.size() > 1; wanted = wanted.first(wanted.size() - 1)) split(begin, wanted.back());
  }

  DType dtype_;
  Shape shape_;
  Stages stages_;
};

void check_same_bytes(const Header& from, const Header& to) {
  const Shape before = from.shape();
  const Shape after = to.shape();
  if (frame_position(before) < before.rank()) {
    to.validate();
    if (from.nringlet() == to.nringlet()) return;
    fail("a view cannot turn {} into {}: the axes before the frame axis must keep their size",
         from.summary(), to.summary());
  }
  if (before.rank() == 0 || after.rank() == 0 ||
      nbyte_of(from.dtype, before) != nbyte_of(to.dtype, after)) {
    fail("a view cannot turn {} into {}: they differ in size", from.summary(), to.summary());
  }
}

}  // namespace

Stages reshape_stages(const Header& from, const Header& to) {
  check_same_bytes(from, to);
  Reshaper reshaper(from.dtype, from.shape());
  const Shape target = to.shape();
  if (const int ratio = to.dtype.element_nbit() / from.dtype.element_nbit(); ratio > 1) {
    Shape narrow = target;
    if (narrow[narrow.rank() - 1] == streamed) narrow.push_back(1);
    narrow[narrow.rank() - 1] *= ratio;
    reshaper.reshape(narrow);
  }
  reshaper.retype(to.dtype);
  reshaper.reshape(target);
  return reshaper.take_stages();
}

}  // namespace bifrost::detail
