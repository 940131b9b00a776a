#pragma once

#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/delay/schedule.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>
#include <bit>

namespace bifrost::detail {

/// A graph made ready for a CPU or for this thread's GPU. Any number of streams may share it.
struct DelayPlan {
  /// For a stream that comes in pieces of that length. Longer chunks would gain nothing.
  static Index chunk_for(Index nsample) {
    return static_cast<Index>(std::bit_ceil(std::clamp<std::uint64_t>(nsample, 512, 16384)));
  }

  /// Work is done `chunk_nsample` at a time.
  DelayPlan(const SumGraph& graph, Space space, Index chunk_nsample);

  /// What each stream keeps.
  Index state_nbyte() const;

  struct Part {
    Schedule schedule;
    Array steps_on_gpu{};
  };

  Space space;
  Index chunk;
  Index ninput;
  Index nkept = 0;
  Index noutput;
  /// From the input to the kept values, and from those to the output.
  std::vector<Part> early;
  std::vector<Part> late;
  /// The past that is stored of each input, and the room for each kept value.
  Index tail = 0;
  Index capacity = 0;
};

/// Runs a plan over a stream that comes in pieces of any length, with zeros before its start. The
/// results are the same, bit for bit, however it is cut.
class DelaySums {
 public:
  explicit DelaySums(std::shared_ptr<const DelayPlan> plan);

  /// `in` is [input, time], of any real type. `out` is f32 [output, time], and if it is shorter it
  /// gets the last samples. Both may have any strides.
  void push(const ArrayView& in, const ArrayView& out, WorkerPool& pool);

  static constexpr Index row_margin = 16;
  using RowVisitor = FunctionRef<void(Index row, float* values)>;
  /// For a CPU, and at most a chunk, which must not straddle a multiple of the plan's. Gives each
  /// row while it is in cache, from any worker. It may write `row_margin` values before the row.
  void push(const ArrayView& in, WorkerPool& pool, RowVisitor visit);

 private:
  gpu::DelayRows kept_rows(Index offset) const;
  ArrayView staged(const ArrayView& in, Range rows, Range times, Scratch& scratch) const;
  void run_early(const ArrayView& in, Range times, WorkerPool& pool);
  void run_late(Index offset, const ArrayView& out, bool streams, WorkerPool& pool) const;

  std::shared_ptr<const DelayPlan> plan_;
  Array tails_;
  Array kept_;
  /// Where in `kept_` the next sample goes.
  Index position_ = 0;
};

}  // namespace bifrost::detail
