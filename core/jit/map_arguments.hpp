#pragma once

#include <bifrost/core/jit/map_kernel.hpp>

namespace bifrost::detail {

/// An operand's strides along the axes of a call.
Shape element_strides(const MapBinding& binding, const MapCall& call);
/// The same for the start of an array that is indexed, which moves only from frame to frame.
Shape start_strides(const MapBinding& binding, const MapCall& call);

/// The struct that a compiled `map` takes, as `MapSource` describes it.
class MapArgumentBytes {
 public:
  /// The first `skipped` items of the innermost loop are left out.
  MapArgumentBytes(const MapSource& source, const MapCall& call, const LoopNest& loops,
                   Index skipped = 0);

  const void* data() const { return bytes_.data(); }

 private:
  template <class T>
  void append(const T& value);
  void append_layout(const MapBinding& binding, int frame_axis);

  /// The most that every GPU lets a kernel take.
  alignas(MapSource::scalar_slot_nbyte) std::array<std::byte, 4096> bytes_;
  std::size_t size_ = 0;
};

}  // namespace bifrost::detail
