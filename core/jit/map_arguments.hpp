#pragma once

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/jit/map_kernel.hpp>
#include <cstring>

namespace bifrost::detail {

/// An operand's strides along the axes of a call.
Shape element_strides(const MapBinding& binding, const MapCall& call);
/// The same for the start of an array that is indexed, which moves only from frame to frame.
Shape start_strides(const MapBinding& binding, const MapCall& call);

/// The struct that a compiled kernel takes.
class ArgumentBytes {
 public:
  template <class T>
  void append(const T& value) {
    if (size_ + sizeof(T) > bytes_.size()) fail("the code has too many arguments for one kernel");
    std::memcpy(&bytes_[size_], &value, sizeof(T));
    size_ += sizeof(T);
  }

  const void* data() const { return bytes_.data(); }

 private:
  /// The most that every GPU lets a kernel take.
  alignas(MapSource::scalar_slot_nbyte) std::array<std::byte, 4096> bytes_;
  std::size_t size_ = 0;
};

/// That of a `map`, as `MapSource` describes it.
class MapArgumentBytes : public ArgumentBytes {
 public:
  /// The first `skipped` items of the innermost loop are left out.
  MapArgumentBytes(const MapSource& source, const MapCall& call, const LoopNest& loops,
                   Index skipped = 0);

 private:
  void append_layout(const MapBinding& binding, int frame_axis);
};

}  // namespace bifrost::detail
