#pragma once

#include <bifrost/core/host/error.hpp>
#include <bifrost/core/host/wakeup.hpp>
#include <bifrost/rings/fences.hpp>
#include <bifrost/rings/storage.hpp>
#include <deque>
#include <limits>
#include <mutex>

// What a ring's writer and readers share. docs/internals.md explains the protocol.
// Offsets count bytes per ringlet since the ring began.
namespace bifrost::detail {

inline constexpr Index never = std::numeric_limits<Index>::max() / 2;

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

  /// No gap lies at or beyond this offset, so reading valid data takes no lock.
  std::atomic<Index> gaps_end{0};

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

struct alignas(cache_line) ReaderSlot {
  /// The writer may not overwrite this offset or any later one. `never` if unguaranteed.
  std::atomic<Index> guard{never};
  std::atomic<Index> position{0};
  std::atomic<Index> lost_nbyte{0};
  /// The offset that it waits to see written, or 0.
  std::atomic<Index> awaited{0};
  std::atomic<bool> cancelled{false};

  // Under the ring's mutex.
  bool attached = false;
  bool guaranteed = false;
  /// It is between sequences, and the next has yet to begin.
  bool parked = false;
  bool awaits_sequence = false;
  /// The earliest sequence that it may still need.
  Index sequence_index = 0;
  Index lost_nsequence = 0;
};

struct RingState {
  /// Everything before this is committed.
  alignas(cache_line) std::atomic<Index> head{0};
  /// Everything before this may have been overwritten.
  alignas(cache_line) std::atomic<Index> oldest{0};
  /// While the writer waits: the offset that every guard must reach.
  std::atomic<Index> awaited_guard{0};

  /// Counts the times that a guard moved back, which voids the writer's memory of them.
  alignas(cache_line) std::atomic<Index> guard_retreats{0};
  std::atomic<Index> storage_generation{0};
  /// Counts every change that a thread waiting for a sequence must look at.
  std::atomic<Index> sequence_events{0};
  std::atomic<int> nslot{0};
  std::atomic<bool> cancelled{false};

  Wakeup data_written{Wakeup::Interruptible::yes};
  Wakeup room_made{Wakeup::Interruptible::yes};
  std::array<ReaderSlot, Ring::max_readers> slots;

  RingOptions options;
  /// Only if a GPU can reach the memory.
  std::optional<Fences> fences;
  std::mutex mutex;
  std::deque<std::shared_ptr<Sequence>> sequences;
  Index nsequence = 0;
  Index first_capacity = 0;
  bool has_writer = false;
  bool writing_ended = false;

  void throw_if_cancelled() const {
    if (cancelled) throw Cancelled();
  }

  Index lowest_guard() const {
    Index lowest = never;
    for (int i = nslot - 1; i >= 0; --i) lowest = std::min(lowest, slots[i].guard.load());
    return lowest;
  }

  void end_stream() {
    {
      const std::lock_guard lock(mutex);
      if (!sequences.empty() && sequences.back()->end == never) sequences.back()->end = head.load();
      writing_ended = true;
    }
    announce_sequence_event();
  }

  void announce_sequence_event() {
    ++sequence_events;
    data_written.notify();
    room_made.notify();
  }
};

}  // namespace bifrost::detail
