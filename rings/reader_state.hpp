#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/rings/reader.hpp>
#include <bifrost/rings/ring_state.hpp>

namespace bifrost::detail {

struct SequenceChoice {
  enum class By : std::uint8_t { next, earliest, latest, name, time_tag, time };
  By by = By::next;
  std::string name{};
  std::uint64_t time_tag = 0;
  Rational seconds{};
};

enum class Opening : std::uint8_t { opened, not_yet, ended };

/// A reader's common path, which needs only the ring's control. What needs the ring's mutex is
/// virtual, since a guest has to ask the writer's process for it.
struct ReaderState {
  struct OpenSpan {
    Index id;
    Range offsets;
    SpanBuffer ghost;
    bool uses_ghost;
    const Storage* storage;
  };

  ReaderState(std::shared_ptr<RingState> shared, Guarantee guarantee)
      : ring(std::move(shared)), guaranteed(guarantee == Guarantee::guaranteed) {}
  virtual ~ReaderState() = default;
  ReaderState(const ReaderState&) = delete;
  ReaderState& operator=(const ReaderState&) = delete;

  /// Leaves the open sequence first, unless it fails.
  virtual Opening try_open(const SequenceChoice& choice) = 0;
  virtual void leave() = 0;
  /// `never` while it is being written.
  virtual Index sequence_end() = 0;
  virtual void expect(RingSizes sizes) = 0;
  /// Before a wait for a span that is larger than any before.
  virtual void want_span(Index nbyte) = 0;
  /// Sets `storage` and `storage_generation`.
  virtual void fetch_storage() = 0;
  virtual void fetch_gaps(Range offsets, std::vector<Gap>& gaps) = 0;
  virtual void await_writer(FunctionRef<bool()> is_over) = 0;
  /// For when the ring, rather than this reader, is cancelled, or has dismissed it.
  [[noreturn]] virtual void throw_cut_off() const = 0;
  /// Unlike a plain load, it cannot be moved ahead of the reads that it vouches for.
  virtual Index oldest_after_reading() = 0;

  const std::string& name() const { return ring->options.name; }
  bool cancelled() const { return ring->progress->cancelled || is_cancelled; }
  bool holds_writer() const { return guaranteed && marks->ndismissal == ndismissal_before; }
  void throw_if_cancelled() const;
  void require_sequence() const;
  void require_no_span() const;

  bool open(const SequenceChoice& choice);
  /// Takes it as the open one.
  void begin(std::shared_ptr<Sequence> chosen);

  /// Moves the guard to `offset`, or as near as surviving data allow, and returns where it is.
  Index protect(Index offset) const;
  Index first_survivor() const {
    return std::min(ring->progress->oldest.load(), marks->guard.load());
  }
  Index written_end() {
    const Index head = ring->progress->head;
    return std::min(head, sequence_end());
  }
  /// The start of the first frame at or after `offset`.
  Index frame_boundary(Index offset) const;
  void count_loss(Range lost);
  void wait_for(Index offset);
  Index guard_request(Index begin);

  /// Waits for a request, and gives the ring's offsets of what there is of it.
  Range locate(Index offset, Index nbyte);
  ReadSpan acquire(Index offset, Index nbyte);
  void refresh_storage();
  void open_span(ReadSpan& span, Range offsets);
  void release(Index span_id) noexcept;
  void collect_gaps(Range offsets, std::vector<Gap>& gaps) {
    if (ring->progress->gaps_end > offsets.begin) fetch_gaps(offsets, gaps);
  }

  std::shared_ptr<RingState> ring;
  bool guaranteed;
  int id = 0;
  ReaderMarks* marks = nullptr;
  Index ndismissal_before = 0;
  std::atomic<bool> is_cancelled{false};
  /// The ring's `head` when it attached, and the first sequence that had not ended by then.
  Index attach_head = 0;
  Index attach_index = 0;

  std::shared_ptr<Sequence> sequence;
  std::shared_ptr<Storage> storage;
  Index storage_generation = -1;
  Index frame_nbyte = 1;
  /// What the open sequence was last seen to reach, which saves a look at the writer's cache line.
  Index known_end = 0;
  Index loss_counted_to = 0;
  Index skipped_nframe = 0;
  Index next_id = 0;
  std::vector<OpenSpan> open_spans;
  std::vector<SpanBuffer> spare_ghosts;
  /// Memory that open spans still point into after the ring has grown.
  std::vector<std::shared_ptr<Storage>> retired;
};

/// The offset of the frame that holds that time. The sequence must have a clock.
Index offset_at_time(const SequenceInfo& info, const Rational& seconds);

/// An overrunnable reader races with the writer by design, and finds out afterwards.
void copy_racing_if(bool racing, FunctionRef<void()> copy);

}  // namespace bifrost::detail
