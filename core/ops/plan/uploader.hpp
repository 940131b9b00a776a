#pragma once

#include <array>
#include <bifrost/core/array/array.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail {

/// Pinned buffers that take turns, so that the host fills one while a GPU takes the other.
class Uploader {
 public:
  /// Allocates now what `upload` otherwise would.
  void reserve(Index nbyte);

  /// Has `fill` write a contiguous host array like `out`, and queues a copy of it to `out`.
  void upload(const ArrayView& out, FunctionRef<void(const ArrayView&)> fill);

 private:
  struct Buffer {
    Array memory;
    cuda::Event taken;
  };
  std::array<Buffer, 2> buffers_;
  Index nbyte_ = 0;
  std::size_t turn_ = 0;
};

}  // namespace bifrost::detail
