#pragma once

#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/array/space.hpp>
#include <bifrost/core/header/header.hpp>
#include <bifrost/core/host/memory_budget.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bifrost {

namespace detail {
struct RingState;
}

/// How a span that crosses the end of the ring is made contiguous.
enum class RingStorage : std::uint8_t {
  /// Mirrored, except for ringlets and where the host cannot map memory twice.
  automatic,
  /// The memory is mapped twice, back to back: no copy.
  mirrored,
  /// The span is copied to or from a buffer of its own.
  ghost,
};

struct RingOptions {
  std::string name = "ring";
  Space space = Space::system;
  /// Memory is placed on this core's NUMA node.
  std::optional<int> core{};
  RingStorage storage = RingStorage::automatic;
  MemoryBudget budget = MemoryBudget();
  /// Which GPU holds a ring in `cuda`.
  int gpu = 0;
};

struct SequenceInfo {
  std::string name{};
  std::optional<std::uint64_t> time_tag{};
  /// Opaque to the ring.
  std::string header{};
  Index nringlet = 1;
  /// Per ringlet. Loss is rounded to whole frames.
  Index frame_nbyte = 1;
  /// Which axis of a gap's box counts frames.
  int frame_axis = 0;
  /// The time of each frame in seconds, for lookup by time.
  std::optional<Scale> clock{};
};

/// What a reader or writer is going to ask for, in bytes per ringlet.
struct RingSizes {
  Index span_nbyte = 0;
  Index buffer_nbyte = 0;
};

struct ReaderStatus {
  int id = 0;
  bool guaranteed = true;
  Index lag_nbyte = 0;
  Index lost_nbyte = 0;
  Index lost_nsequence = 0;
  /// It waits for data or a sequence that the writer has yet to give.
  bool starved = false;
  /// The writer waits for it.
  bool holds_writer = false;
  /// In a pipeline's status: the block that reads. Empty for a reader from outside.
  std::string block{};
  /// Of a reader in another process. 0 if that lies in another container.
  std::optional<int> pid{};
};

struct RingStatus {
  std::string name{};
  Space space = Space::system;
  Index capacity_nbyte = 0;
  Index nringlet = 1;
  Index written_nbyte = 0;
  Index nsequence = 0;
  std::vector<ReaderStatus> readers{};
  /// Where a sample of its pages lay when it was made. Empty on a GPU.
  std::vector<int> numa_nodes{};

  Index nbyte() const { return capacity_nbyte * nringlet; }
  /// The share that the slowest guaranteed reader has yet to release.
  double fill() const;
};

/// A buffer of sequences of bytes, with one `RingWriter` and any number of `RingReader`s up to
/// `max_readers`. Copies refer to the same ring, and its methods are safe from any thread.
///
/// A span may be committed or released while this thread's GPU work on it is still queued. Whoever
/// gets those bytes next waits for that: in its own queue if the ring is in `cuda`.
class Ring {
 public:
  static constexpr int max_readers = 64;

  explicit Ring(RingOptions options = {});

  const RingOptions& options() const;

  /// Asks for room for that many bytes per ringlet. The ring never shrinks, and keeps its contents.
  void resize(Index capacity_nbyte) const;

  /// Makes every present and future wait on this ring throw `Cancelled`.
  void cancel() const;

  /// For a writer that is stuck: readers drain what is committed. It must write no more after that.
  void end_stream() const;

  RingStatus status() const;

  /// Puts it in memory that a `SharedRing` can offer to other processes. Throws unless it is in
  /// `system` and, the first time, has neither a writer nor a reader.
  void make_shareable() const;

 private:
  friend class RingReader;
  friend class RingWriter;
  friend class SharedRing;
  std::shared_ptr<detail::RingState> state_;
};

}  // namespace bifrost
