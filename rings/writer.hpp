#pragma once

#include <bifrost/rings/ring.hpp>
#include <span>

namespace bifrost {

namespace detail {
class Relay;
struct WriterState;
}  // namespace detail

/// Reserved bytes. If it ends uncommitted, it and any newer span give the ring nothing.
class WriteSpan {
 public:
  WriteSpan(WriteSpan&& other) noexcept;
  WriteSpan& operator=(WriteSpan&& other) noexcept;
  ~WriteSpan();

  std::byte* data(Index ringlet = 0) const { return data_ + ringlet * stride_; }
  Index size() const { return size_; }
  /// The bytes from one ringlet to the next.
  Index stride() const { return stride_; }
  /// From the start of the sequence.
  Index offset() const { return offset_; }
  /// Keeps `data` from being freed, though not from being reused once the span is committed.
  std::shared_ptr<void> memory() const;

  /// Publishes the first `nbyte` bytes, and the gaps in them. Spans commit in order, and only the
  /// newest may commit less than its size. The rest is handed out again by the next reservation.
  void commit(Index nbyte, std::span<const Gap> gaps = {});
  void commit() { commit(size_); }

 private:
  friend struct detail::WriterState;
  WriteSpan() = default;

  detail::WriterState* writer_ = nullptr;
  Index id_ = 0;
  std::byte* data_ = nullptr;
  Index size_ = 0;
  Index stride_ = 0;
  Index offset_ = 0;
};

/// The one writer that a ring has in its life. Use it from one thread at a time, and let it outlive
/// its spans.
class RingWriter {
 public:
  explicit RingWriter(const Ring& ring);
  RingWriter(RingWriter&& other) noexcept;
  RingWriter& operator=(RingWriter&& other) noexcept;
  /// Ends the stream: readers drain what is left.
  ~RingWriter();

  /// Ends the open sequence, if there is one, and begins another.
  void begin_sequence(SequenceInfo info, RingSizes sizes = {});
  void end_sequence();

  /// The memory that the ring needs for what everyone has asked of the open sequence.
  Index planned_nbyte() const;
  /// Takes that memory now, which otherwise the first reservation does.
  void allocate();

  /// Waits for room, and grows the ring if it is too small ever to have it.
  WriteSpan reserve(Index nbyte);
  /// Gives nothing where `reserve` would wait.
  std::optional<WriteSpan> try_reserve(Index nbyte);

 private:
  friend class detail::Relay;
  std::unique_ptr<detail::WriterState> state_;
};

}  // namespace bifrost
