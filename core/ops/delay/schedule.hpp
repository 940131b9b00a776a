#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/core/ops/delay/delay.cuh>
#include <bifrost/core/ops/delay/sum_graph.hpp>

namespace bifrost::detail {

/// The steps that make some values of a graph from others, for any tile of time.
struct Schedule {
  std::vector<gpu::DelayStep> steps;
  /// For a GPU: where each run of steps that do not depend on one another ends.
  std::vector<Index> level_ends;
  /// For a CPU: what each step fetches of the source, some steps before it is first read. That may
  /// be in the next tile.
  struct Fetch {
    int row = -1;
    int offset = 0;
    bool is_for_next = false;
  };
  std::vector<Fetch> fetches;
  int nslot = 0;
  int most_extra = 0;
  /// The source's rows that it reads, and how far back.
  Range rows;
  Index reach = 0;
};

/// `source_rows` has the row of each value that the source holds, and otherwise -1. The targets go
/// to rows from `first_row` up. Depth first, few slots are alive at once; a GPU goes by level.
Schedule schedule(const SumGraph& graph, std::span<const int> source_rows,
                  std::span<const int> targets, int first_row, bool by_level);

struct DelayTile {
  gpu::DelayRows source;
  gpu::DelayRows target;
  Index nsample;
  /// Write the target past the caches.
  bool streams = false;
};

/// Calls `finished` with the number of each of the target's rows, as soon as it is complete.
void run_on_cpu(const Schedule& schedule, const DelayTile& tile, FunctionRef<void(Index)> finished);

/// Adds up to four rows, of which the first may be `out` only if `n` is a multiple of 16.
void add_rows(std::span<const float* const> rows, Index n, float* out);

}  // namespace bifrost::detail
