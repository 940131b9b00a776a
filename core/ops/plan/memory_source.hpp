#pragma once

#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

/// An array with no memory behind it, for a rehearsal.
inline ArrayView stand_in(const Form& form, const Shape& extent) {
  return {reinterpret_cast<void*>(std::uintptr_t{1} << 40), form.dtype, extent, Space::cuda};
}

/// Starts a chain whose input is in memory.
class MemorySource : public Stage {
 public:
  explicit MemorySource(const Form& form) : Stage(form), frame_axis_(form.frame_axis()) {}

  void show(const ArrayView& data, Index first_frame = 0) {
    data_ = data;
    first_frame_ = first_frame;
  }

  ArrayView fetch(const Box& box, Scratch& /*scratch*/) const override {
    if (form().on_gpu() && cuda::Rehearsal::active()) return stand_in(form(), box.extent);
    if (frame_axis_ < 0) return data_.window(box);
    return data_.window(
        box.with(frame_axis_, box.begin[frame_axis_] - first_frame_, box.extent[frame_axis_]));
  }
  void produce(const Box& box, const ArrayView& out) const override { copy_fetched(box, out); }

 private:
  int frame_axis_;
  ArrayView data_;
  Index first_frame_ = 0;
};

}  // namespace bifrost::detail
