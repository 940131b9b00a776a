#pragma once

#include <bifrost/core/header/value.hpp>
#include <bifrost/rings/ring.hpp>

namespace bifrost {

/// Totals since the pipeline started.
struct BlockStatus {
  std::string name{};
  /// Blocks that are fused share a thread.
  int thread = 0;
  /// The block whose kernel now does this block's work too, and is timed for both.
  std::string merged_into{};
  std::vector<int> cores{};
  std::optional<int> gpu{};

  Index nsequence = 0;
  Index ngulp = 0;
  /// Taken from the first input, or read from recordings. 0 inside a fused group.
  Index frames_in = 0;
  /// The length of the recordings opened so far.
  Index frames_expected = 0;
  /// Given to the first output, and to all of them. 0 inside a fused group.
  Index frames_out = 0;
  Index bytes_out = 0;
  /// Input frames that the writer overran.
  Index frames_lost = 0;

  /// Waiting for input, waiting for room, and working; the last is added up over all threads.
  /// Work on a GPU counts only for the time that it takes to queue.
  double acquire_seconds = 0;
  double reserve_seconds = 0;
  double process_seconds = 0;
  /// What `Block::counters` gives.
  Value::Map counters{};
};

struct PipelineStatus {
  std::vector<BlockStatus> blocks{};
  std::vector<RingStatus> rings{};
};

}  // namespace bifrost
