#pragma once

#include <bifrost/blocks/net/bytes.hpp>
#include <bifrost/core/header/header.hpp>

namespace bifrost::detail::net {

/// Where the sources' payloads lie in a set: the frames that share one sequence number. They tile
/// it in C order.
class Placement {
 public:
  Placement() = default;
  /// `extent` is what one source holds, on each axis of the header. The frame axis is the first.
  Placement(const Header& header, const Shape& extent);

  Index nsource() const { return nsource_; }
  Index nframe() const { return extent_[0]; }
  Index source_nbyte() const { return source_nbyte_; }
  Index set_nbyte() const { return nsource_ * source_nbyte_; }
  /// Whether each payload is in one piece.
  bool is_contiguous() const { return nrow_ == 1; }
  /// Whether its pieces are whole bytes, as `offset`, `scatter` and `gather` need.
  bool has_whole_bytes() const { return has_whole_bytes_; }

  Index offset(Index source) const { return offsets_[source]; }
  /// Long rows go past the caches, so `finish_streaming` must follow.
  void scatter(const std::byte* payload, std::byte* set, Index source) const {
    scatter_rows_(payload, row_nbyte_, set + offsets_[source], row_stride_, nrow_, row_nbyte_);
  }
  void gather(const std::byte* set, std::byte* payload, Index source) const {
    copy_rows_(set + offsets_[source], row_stride_, payload, row_nbyte_, nrow_, row_nbyte_);
  }

  /// In the stream's coordinates, for sets counted from the start of the sequence.
  Box box(Index set, Index source) const;
  Box whole_box(Index set) const;
  /// Appends boxes that cover the elements which those bytes of a payload touch.
  void append_boxes(Index set, Index source, Range bytes, std::vector<Box>& boxes) const;

 private:
  using CopyRows = void (*)(const std::byte* from, Index from_stride, std::byte* to,
                            Index to_stride, Index nrow, Index nbyte);

  Shape shape_;
  Shape extent_;
  int element_nbit_ = 8;
  Index nsource_ = 1;
  Index source_nbyte_ = 0;
  Index nrow_ = 1;
  Index row_nbyte_ = 0;
  Index row_stride_ = 0;
  bool has_whole_bytes_ = true;
  std::vector<Index> offsets_;
  CopyRows copy_rows_ = nullptr;
  CopyRows scatter_rows_ = nullptr;
};

}  // namespace bifrost::detail::net
