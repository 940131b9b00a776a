#pragma once

#include <bifrost/core/host/error.hpp>
#include <bifrost/rings/control.hpp>
#include <bifrost/rings/fences.hpp>
#include <bifrost/rings/storage.hpp>
#include <deque>
#include <mutex>

// What a ring's writer and readers share. docs/architecture.md explains the protocol.
namespace bifrost::detail {

inline void raise_to(std::atomic<Index>& value, Index floor) {
  for (Index seen = value; seen < floor && !value.compare_exchange_weak(seen, floor);) {
  }
}

struct Sequence {
  SequenceInfo info;
  Index index = 0;
  Index begin = 0;
  /// In all the sequences before it.
  Index nframe_before = 0;
  RingSizes writer_sizes;
  std::atomic<Index> end{never};

  std::atomic<Index> wanted_capacity{0};
  std::atomic<Index> largest_read{0};

  // Under the ring's mutex.
  struct FlaggedSpan {
    Range offsets;
    std::vector<Gap> gaps;
  };
  std::deque<FlaggedSpan> flagged;
  std::shared_ptr<Storage> storage;

  /// In it and all before it, as far as it has got.
  Index nframe_through(Index head) const {
    return nframe_before + (std::min(head, end.load()) - begin) / info.frame_nbyte;
  }
};

struct ReaderSlot {
  ReaderMarks own_marks;
  /// Those, or a guest's.
  std::atomic<ReaderMarks*> marks{&own_marks};

  // Under the ring's mutex.
  bool attached = false;
  bool guaranteed = false;
  /// It is between sequences, and the next has yet to begin.
  bool parked = false;
  bool awaits_sequence = false;
  /// The earliest sequence that it may still need.
  Index sequence_index = 0;
  /// The last sequence for which it has said what it needs, or -1.
  Index sized_index = -1;
  Index lost_nsequence = 0;
  std::optional<int> guest_pid;
};

struct RingState {
  RingProgress own_progress;
  RingSignals own_signals;
  // They move to shared memory, if at all, before there is a writer or a reader.
  RingProgress* progress = &own_progress;
  RingSignals* signals = &own_signals;
  GuestArea* guest_area = nullptr;
  SharedMemory progress_memory;
  SharedMemory guest_memory;

  /// While the writer waits: the offset that every guard must reach.
  alignas(cache_line) std::atomic<Index> awaited_guard{0};
  alignas(cache_line) std::atomic<int> nslot{0};
  std::array<ReaderSlot, Ring::max_readers> slots;

  RingOptions options;
  /// Only if a GPU can reach the memory.
  std::optional<Fences> fences;
  std::mutex mutex;
  std::deque<std::shared_ptr<Sequence>> sequences;
  Index nsequence = 0;
  Index first_capacity = 0;
  bool has_writer = false;

  void throw_if_cancelled() const {
    if (progress->cancelled) throw Cancelled();
  }

  Index lowest_guard() const {
    Index lowest = never;
    for (int i = nslot - 1; i >= 0; --i)
      lowest = std::min(lowest, slots[i].marks.load()->guard.load());
    return lowest;
  }

  void end_stream() {
    {
      const std::lock_guard lock(mutex);
      if (!sequences.empty() && sequences.back()->end == never)
        sequences.back()->end = progress->head.load();
      progress->writing_ended = true;
    }
    announce_sequence_event();
  }

  void announce_sequence_event() {
    ++progress->sequence_events;
    signals->data_written.notify();
    signals->room_made.notify();
  }
};

}  // namespace bifrost::detail
