#pragma once

#include <bifrost/rings/ring.hpp>

namespace bifrost {

namespace detail {
class Relay;
struct ReaderState;
}  // namespace detail

enum class Guarantee : bool {
  /// The writer never waits for this reader, which is told what it lost.
  overrunnable,
  /// The writer waits for this reader.
  guaranteed,
};

/// The part of a request that exists and survives. It is released when it ends.
class ReadSpan {
 public:
  ReadSpan() = default;
  ReadSpan(ReadSpan&& other) noexcept;
  ReadSpan& operator=(ReadSpan&& other) noexcept;
  ~ReadSpan() { release(); }

  const std::byte* data(Index ringlet = 0) const { return data_ + ringlet * stride_; }
  Index size() const { return size_; }
  /// The bytes from one ringlet to the next.
  Index stride() const { return stride_; }
  /// From the start of the sequence: the requested offset plus `skipped_nbyte`.
  Index offset() const { return offset_; }
  /// The whole frames at the start of the request that were already gone.
  Index skipped_nbyte() const { return skipped_; }
  /// Whether the request began at or after the end of the sequence.
  bool at_end() const { return size_ == 0 && skipped_ == 0; }

  /// The whole frames at the start of the span that have been overwritten since it was acquired.
  /// An overrunnable reader asks after it has read them, or queued GPU work that does.
  Index overwritten_nbyte() const;
  /// Copies the span, then returns `overwritten_nbyte`. The rest of the copy is sound.
  /// From a ring in `cuda` the copy may go to any space, and from any other to host memory.
  Index copy_to(std::byte* destination, Index destination_stride) const;
  /// The same without the check. From a ring in `cuda` it may still be under way on return.
  void queue_copy_to(std::byte* destination, Index destination_stride) const;

  /// Appends the gaps in the frames that this span touches.
  void collect_gaps(std::vector<Gap>& gaps) const;

  /// Keeps `data` from being freed, though not from being overwritten once the span is released.
  std::shared_ptr<void> memory() const;

  void release() noexcept;

 private:
  friend struct detail::ReaderState;

  detail::ReaderState* reader_ = nullptr;
  Index id_ = 0;
  std::byte* data_ = nullptr;
  Index size_ = 0;
  Index stride_ = 0;
  Index offset_ = 0;
  Index skipped_ = 0;
};

/// Reads one sequence at a time. A guaranteed reader protects everything that was in the ring when
/// it attached, and from then on everything from its earliest open span, or else its latest one.
/// Use it from one thread at a time, except for `cancel`, and let it outlive its spans.
class RingReader {
 public:
  explicit RingReader(const Ring& ring, Guarantee guarantee = Guarantee::guaranteed);
  explicit RingReader(std::unique_ptr<detail::ReaderState> state);
  RingReader(RingReader&& other) noexcept;
  RingReader& operator=(RingReader&& other) noexcept;
  ~RingReader();

  // These wait for a sequence, and return false if the writer ended without one.
  /// The one after the last that was open; at first, the earliest.
  bool open_next();
  bool open_earliest();
  bool open_latest();

  /// The frames of the sequences that the last `open_next` passed over, because they were gone.
  Index skipped_nframe() const;

  // These choose among the sequences in the ring, the latest match first, and throw if none does.
  void open_by_name(std::string_view name);
  /// The last sequence whose tag is not above `time_tag`.
  void open_by_time_tag(std::uint64_t time_tag);
  /// Returns the offset of the frame that holds `seconds`, which may not be written yet.
  Index open_by_time(const Rational& seconds);

  /// Gives up the rest of the open sequence, and protects the next one.
  void close_sequence();

  const SequenceInfo& sequence() const;
  /// What the writer said it would ask for in the open sequence.
  RingSizes writer_sizes() const;
  /// The offsets in the open sequence that can be read now.
  Range available() const;
  /// How much of it had been written when this reader attached. Nothing if it had ended by then.
  std::optional<Index> written_at_attach() const;

  /// Has the ring sized for this reader. `frame_nbyte` replaces the writer's, for rounding loss.
  void expect(RingSizes sizes, std::optional<Index> frame_nbyte = std::nullopt);

  /// Waits until the bytes are written or the sequence ends. Requests may overlap, go back, and
  /// exceed the ring, which then grows.
  ReadSpan acquire(Index offset, Index nbyte);

  /// Makes this reader's present and future waits throw `Cancelled`.
  void cancel() const;

  /// Its number in `RingStatus`.
  int id() const;

 private:
  friend class detail::Relay;
  std::unique_ptr<detail::ReaderState> state_;
};

}  // namespace bifrost
