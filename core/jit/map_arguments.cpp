#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/jit/map_arguments.hpp>

namespace bifrost::detail {
namespace {

// 0 where the length is 1, so that any index will do.
Index stride_of(const ArrayView& array, int axis) {
  return array.shape()[axis] == 1 ? 0 : array.strides()[axis];
}

}  // namespace

// Axes are matched from the last, and an array without frames skips the frame axis.
Shape element_strides(const MapBinding& binding, const MapCall& call) {
  Shape strides = Shape::filled(call.box.extent.rank(), 0);
  for (int axis = strides.rank() - 1, own = binding.array.rank() - 1; axis >= 0 && own >= 0;
       --axis) {
    if (axis != call.frame_axis || binding.has_frames)
      strides[axis] = stride_of(binding.array, own--);
  }
  return strides;
}

Shape start_strides(const MapBinding& binding, const MapCall& call) {
  Shape strides = Shape::filled(call.box.extent.rank(), 0);
  if (binding.has_frames) strides[call.frame_axis] = binding.array.strides()[call.frame_axis];
  return strides;
}

void MapArgumentBytes::append_layout(const MapBinding& binding, int frame_axis) {
  Shape lengths;
  Shape strides;
  for (int axis = 0; axis < binding.array.rank(); ++axis) {
    if (binding.has_frames && axis == frame_axis) continue;
    lengths.push_back(binding.array.shape()[axis]);
    strides.push_back(stride_of(binding.array, axis));
  }
  if (lengths.rank() == 0) lengths = strides = Shape{1};
  for (const Index length : lengths) append(length);
  for (const Index stride : strides) append(stride);
}

MapArgumentBytes::MapArgumentBytes(const MapSource& source, const MapCall& call,
                                   const LoopNest& loops, Index skipped) {
  append(MapBinding().scalar);
  for (const int i : source.scalars) append(call.bindings[i].scalar);
  for (const int i : source.arrays) append_layout(call.bindings[i], call.frame_axis);

  LoopNest remaining = loops;
  remaining[0].count -= skipped;
  append(remaining.walk());
  int next = 0;
  const auto append_operand = [&](const ArrayView& array, Index first) {
    gpu::Operand operand = loops.operand(next, array);
    operand.first = first + skipped * loops[0].strides[next++];
    append(operand);
  };
  append_operand({}, call.frame_axis < 0 ? 0 : call.box.begin[call.frame_axis]);
  for (int axis = 0; axis < call.box.begin.rank() && source.nindex > 0; ++axis) {
    if (axis != call.frame_axis) append_operand({}, call.box.begin[axis]);
  }
  for (const int i : source.elements) {
    const MapBinding& binding = call.bindings[i];
    append_operand(binding.array, binding.has_frames
                                      ? 0
                                      : offset_of(call.box.begin, element_strides(binding, call)));
  }
  for (const int i : source.arrays) append_operand(call.bindings[i].array, 0);
}

}  // namespace bifrost::detail
