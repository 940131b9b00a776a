#pragma once

#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/rings/ring.hpp>

namespace bifrost::detail {

/// One row of bytes per ringlet.
using Rows = cuda::Rows;

/// A buffer for spans that cannot be used in place. It only grows.
class SpanBuffer {
 public:
  /// The space and the GPU must be the same each time.
  Rows rows(Index nringlet, Index nbyte, Space space, int gpu);
  const std::shared_ptr<std::byte>& memory() const { return memory_; }

 private:
  std::shared_ptr<std::byte> memory_;
  Index nbyte_ = 0;
};

/// The memory of a ring at one size, addressed by offsets that count up for ever.
class Storage {
 public:
  Storage(Index capacity, Index nringlet, const RingOptions& options);

  /// The capacity that a request for `capacity` gets.
  static Index rounded_capacity(Index capacity, Index nringlet, const RingOptions& options);

  Index capacity() const { return capacity_; }
  Index nringlet() const { return nringlet_; }
  const std::shared_ptr<std::byte>& memory() const { return memory_; }
  const std::vector<int>& numa_nodes() const { return numa_nodes_; }

  /// No data if the bytes are not contiguous.
  Rows in_place(Index offset, Index nbyte) const {
    const Index position = offset % capacity_;
    if (!mirrored_ && position + nbyte > capacity_) return {};
    return {memory_.get() + position, stride_};
  }

  // On a GPU, these are queued.
  void copy(Rows from, Rows to, Index nbyte) const;
  void read(Index offset, Index nbyte, Rows into) const;
  void write(Index offset, Index nbyte, Rows from) const;
  void copy_from(const Storage& other, Range offsets) const;

 private:
  void allocate_on_host(Index nbyte, bool mirror, const RingOptions& options);

  /// Set only for device memory.
  std::optional<int> gpu_;
  Index capacity_;
  Index nringlet_;
  Index stride_;
  bool mirrored_ = false;
  std::vector<int> numa_nodes_;
  std::shared_ptr<void> claim_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace bifrost::detail
