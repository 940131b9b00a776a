#pragma once

#include <bifrost/rings/ring.hpp>

namespace bifrost::detail {

/// One row of bytes per ringlet.
struct Rows {
  std::byte* data = nullptr;
  Index stride = 0;
};

/// A buffer for spans that cannot be used in place. It only grows.
class SpanBuffer {
 public:
  Rows rows(Index nringlet, Index nbyte);

 private:
  std::shared_ptr<std::byte> memory_;
  Index nbyte_ = 0;
};

/// The memory of a ring at one size, addressed by offsets that count up for ever.
class Storage {
 public:
  Storage(Index capacity, Index nringlet, const RingOptions& options);

  /// The capacity that a request for `capacity` gets.
  static Index rounded_capacity(Index capacity, Index nringlet);

  Index capacity() const { return capacity_; }
  Index nringlet() const { return nringlet_; }

  /// No data if the bytes are not contiguous.
  Rows in_place(Index offset, Index nbyte) const {
    const Index position = offset % capacity_;
    if (!mirrored_ && position + nbyte > capacity_) return {};
    return {memory_.get() + position, stride_};
  }

  void read(Index offset, Index nbyte, Rows into) const;
  void write(Index offset, Index nbyte, Rows from) const;
  void copy_from(const Storage& other, Range offsets) const;

 private:
  Index capacity_;
  Index nringlet_;
  Index stride_;
  bool mirrored_ = false;
  std::shared_ptr<void> claim_;
  std::shared_ptr<std::byte> memory_;
};

void copy_rows(Rows from, Rows to, Index nringlet, Index nbyte);

}  // namespace bifrost::detail
