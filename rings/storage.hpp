#pragma once

#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/host/shared_memory.hpp>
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
  struct Layout {
    Index capacity;
    Index nringlet;
    /// The bytes from one ringlet to the next.
    Index stride;
    bool mirrored;
  };

  Storage(Index capacity, Index nringlet, const RingOptions& options, bool is_shareable);
  /// That of another process, which can only be read.
  Storage(const Layout& layout, const Descriptor& file);

  /// The same memory, in which an offset stands for that offset plus `shift` of this.
  Storage shifted(Index shift) const;

  /// The capacity that a request for `capacity` gets.
  static Index rounded_capacity(Index capacity, Index nringlet, const RingOptions& options);

  Index capacity() const { return capacity_; }
  Index nringlet() const { return nringlet_; }
  Layout layout() const { return {capacity_, nringlet_, stride_, mirrored_}; }
  /// Only if it is shareable.
  int descriptor() const { return shared_->descriptor(); }
  const std::shared_ptr<std::byte>& memory() const { return memory_; }
  const std::vector<int>& numa_nodes() const { return numa_nodes_; }

  /// No data if the bytes are not contiguous.
  Rows in_place(Index offset, Index nbyte) const {
    const Index position = position_of(offset);
    if (!mirrored_ && position + nbyte > capacity_) return {};
    return {memory_.get() + position, stride_};
  }

  // On a GPU, these are queued.
  void copy(Rows from, Rows to, Index nbyte) const;
  void read(Index offset, Index nbyte, Rows into) const;
  void write(Index offset, Index nbyte, Rows from) const;
  void copy_from(const Storage& other, Range offsets) const;

 private:
  Index position_of(Index offset) const { return (offset + shift_) % capacity_; }
  void allocate_on_host(Index nbyte, const RingOptions& options, bool is_shareable);

  /// Set only for device memory.
  std::optional<int> gpu_;
  Index capacity_;
  Index nringlet_;
  Index stride_;
  Index shift_ = 0;
  bool mirrored_ = false;
  std::shared_ptr<SharedMemory> shared_;
  std::vector<int> numa_nodes_;
  std::shared_ptr<void> claim_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace bifrost::detail
