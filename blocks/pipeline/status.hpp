#pragma once

#include <bifrost/core/header/value.hpp>
#include <bifrost/rings/ring.hpp>

namespace bifrost {

struct InputStatus {
  /// The name of the output that it reads, and of that output's block.
  std::string ring{};
  std::string block{};
  std::vector<std::string> views{};
  /// As the views show it. Null before the first sequence, and in another process's status.
  std::shared_ptr<const Header> header{};
};

struct OutputStatus {
  std::string ring{};
  Space space = Space::system;
  /// The next block takes it tile by tile, so there is no ring of that name.
  bool fused = false;
  /// The latest sequence's name, and its type and axes.
  std::string sequence{};
  std::string summary{};
  /// Null before the first sequence, and in another process's status.
  std::shared_ptr<const Header> header{};
};

/// Over about the last two seconds, or once the run has ended, over all of it.
struct RecentStatus {
  /// The share of its thread's time in which that thread, with all blocks fused on it, worked.
  double load = 0;
  /// Each second's part of the totals of the same names.
  double acquire = 0;
  double reserve = 0;
  double process = 0;
  double gulps = 0;
  double bytes_in = 0;
  double bytes_out = 0;
  double lost = 0;
  /// The same for the counters that are integers.
  Value::Map counters{};
};

/// Totals since the pipeline started.
struct BlockStatus {
  std::string name{};
  std::string type{};
  /// Blocks that are fused share a thread.
  int thread = 0;
  /// The block whose kernel now does this block's work too, and is timed for both.
  std::string merged_into{};
  /// Where it is bound, and where its thread last was.
  std::vector<int> cores{};
  std::optional<int> last_core{};
  std::optional<int> gpu{};
  std::vector<InputStatus> inputs{};
  std::vector<OutputStatus> outputs{};
  /// See `Block::is_best_effort`.
  bool best_effort = false;
  bool finished = false;

  Index nsequence = 0;
  /// Without those that were overrun entirely.
  Index ngulp = 0;
  /// Taken from the first input, or read from recordings. 0 inside a fused group.
  Index frames_in = 0;
  Index bytes_in = 0;
  /// The length of the recordings opened so far.
  Index frames_expected = 0;
  /// Given to the first output, and to all of them. 0 inside a fused group.
  Index frames_out = 0;
  Index bytes_out = 0;
  /// Input frames that the writer overran.
  Index frames_lost = 0;
  /// Those, or a counter `frames_not_kept` or `frames_incomplete`, in "frames"; or a counter
  /// `lost_npacket`, in "packets".
  Index lost = 0;
  std::string lost_unit{};

  /// Waiting for input, waiting for room, and working, each with the stretch under way. The work
  /// of operations is added up over all threads. Work on a GPU counts for the time that it takes to
  /// queue.
  double acquire_seconds = 0;
  double reserve_seconds = 0;
  double process_seconds = 0;
  /// The time for which its thread has worked.
  double busy_seconds = 0;

  RecentStatus recent{};
  /// What `Block::counters` gives.
  Value::Map counters{};
  /// Its live parameters, as they now are.
  Value::Map live{};
  /// What it last gave to `Block::publish_log`, by name.
  Value::Map logs{};
};

/// A pipeline's place in a job of several ranks.
struct RankStatus {
  int number = 0;
  /// 0 if it is part of no job.
  int count = 0;
  std::string host{};
  int pid = 0;
  /// The same on all ranks, once they have met.
  std::string job{};
};

struct PipelineStatus {
  std::string name{};
  /// "built", "running", "stopping" or "ended".
  std::string state{};
  /// Whether a signal, `shutdown`, `cancel` or a failure told its sources to stop.
  bool stopped = false;
  double seconds = 0;
  /// The block that limits the pipeline, or is nearest to that. Empty if no thread is half busy.
  std::string bottleneck{};
  /// Of rings, running sums and what blocks claim. After a check, what a run would need.
  Index memory_nbyte = 0;
  /// The address of its page, if it has a `Server`.
  std::string url{};
  /// A block comes after those that feed it.
  std::vector<BlockStatus> blocks{};
  std::vector<RingStatus> rings{};
  RankStatus rank{};

  Value::Map to_map() const;
  static PipelineStatus from_map(const Value::Map& map);
  /// For Graphviz.
  std::string to_dot() const;
};

/// The ranks of a job as one graph, with the links between them.
std::string job_to_dot(const std::vector<PipelineStatus>& ranks);

}  // namespace bifrost
