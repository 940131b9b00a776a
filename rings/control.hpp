#pragma once

#include <array>
#include <bifrost/core/host/wakeup.hpp>
#include <bifrost/rings/ring.hpp>
#include <limits>

// All that the common path of a ring touches. It holds no pointer, so that it can lie in memory
// which other processes map. Offsets count bytes per ringlet since the ring began.
namespace bifrost::detail {

/// Of these structs and of the messages about them. Any change to either needs a new one.
inline constexpr std::uint32_t ring_layout_version = 1;

inline constexpr Index never = std::numeric_limits<Index>::max() / 2;

/// Only the writer's process can change it.
struct RingProgress {
  std::uint32_t version = ring_layout_version;
  std::atomic<bool> cancelled{false};
  std::atomic<bool> writing_ended{false};
  std::atomic<Index> storage_generation{0};
  /// Counts every change that a thread waiting for a sequence must look at.
  std::atomic<Index> sequence_events{0};
  /// No gap lies at or beyond this offset, so reading valid data takes no lock.
  std::atomic<Index> gaps_end{0};

  /// Everything before this is committed.
  alignas(cache_line) std::atomic<Index> head{0};
  /// Everything before this may have been overwritten.
  alignas(cache_line) std::atomic<Index> oldest{0};
};

struct alignas(cache_line) ReaderMarks {
  /// The writer may not overwrite this offset or any later one. `never` if unguaranteed.
  std::atomic<Index> guard{never};
  std::atomic<Index> position{0};
  std::atomic<Index> lost_nbyte{0};
  /// The offset that it waits to see written, or 0.
  std::atomic<Index> awaited{0};
  /// Counts the guests that have lost this place, so that one can tell that its guard is void.
  std::atomic<Index> ndismissal{0};
};

/// Readers change it too.
struct RingSignals {
  explicit RingSignals(Wakeup::Reach reach = Wakeup::Reach::process)
      : data_written(Wakeup::Interruptible::yes, reach),
        room_made(Wakeup::Interruptible::yes, reach) {}

  /// Counts the times that a guard moved back, which voids the writer's memory of them.
  alignas(cache_line) std::atomic<Index> guard_retreats{0};
  Wakeup data_written;
  Wakeup room_made;
};

/// What guests, the readers in other processes, can change. The marks of the others are not here.
struct GuestArea {
  RingSignals signals{Wakeup::Reach::host};
  std::array<ReaderMarks, Ring::max_readers> marks;
};

static_assert(std::atomic<Index>::is_always_lock_free);
static_assert(sizeof(RingProgress) == 192 && sizeof(GuestArea) == 4288, "the layout has changed");

}  // namespace bifrost::detail
