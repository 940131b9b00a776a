#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/delay/delay_sums.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <numeric>

namespace bifrost::detail {
namespace {

// The slots of a tile then fit the second-level cache, and the rows of one step the first.
constexpr Index tile_nsample = 1024;
constexpr Index late_nrow = 80;
// An output larger than this will have left the cache before anyone reads it.
constexpr Index streamed_output_nbyte = 16 << 20;
// Fetching lines only to overwrite them costs more than reading the kept values back from memory.
constexpr Index streamed_kept_nbyte = 4 << 20;

gpu::DelayRows rows_of(const ArrayView& array, Index position = 0) {
  return {pointer_to<float>(array), array.strides()[0], position, 0};
}

void run_on_gpu(const DelayPlan::Part& part, const DelayTile& tile) {
  const Schedule& schedule = part.schedule;
  const Index longest = tile.nsample + schedule.most_extra;
  Scratch scratch(Space::cuda);
  gpu::DelayArguments arguments{
      pointer_to<gpu::DelayStep>(part.steps_on_gpu),
      tile.source,
      rows_of(scratch.array("f32", {schedule.nslot, round_up(longest, 32)})),
      tile.target,
      tile.nsample,
      divide_up(longest, gpu::delay_block_nsample)};
  const cuda::Program program("core/ops/delay/delay.cu", {});
  Index done = 0;
  for (const Index end : schedule.level_ends) {
    program.launch("add_delayed", {(end - done) * arguments.blocks_per_step, gpu::block_nthread},
                   &arguments);
    arguments.steps += end - std::exchange(done, end);
  }
}

}  // namespace

DelayPlan::DelayPlan(const SumGraph& graph, Space space, Index chunk_nsample)
    : space(working_space(space)),
      chunk(chunk_nsample),
      ninput(graph.ninput),
      noutput(std::ssize(graph.outputs)) {
  const bool is_gpu = this->space == Space::cuda;
  std::vector<int> source_rows(graph.ninput + graph.sums.size(), -1);
  const auto add = [&](std::vector<Part>& parts, std::span<const int> targets, Index first_row) {
    Part& part = parts.emplace_back(
        Part{schedule(graph, source_rows, targets, static_cast<int>(first_row), is_gpu)});
    if (is_gpu) part.steps_on_gpu = uploaded(bytes_of(part.schedule.steps));
    return part.schedule.reach;
  };

  std::iota(source_rows.begin(), source_rows.begin() + ninput, 0);
  std::vector<int> kept;
  for (const std::vector<int>& group : graph.kept) {
    if (!is_gpu) tail = std::max(tail, add(early, group, std::ssize(kept)));
    kept.insert(kept.end(), group.begin(), group.end());
  }
  if (is_gpu) tail = add(early, kept, 0);

  for (const int value : kept) source_rows[value] = static_cast<int>(nkept++);
  const Index nrow = is_gpu ? noutput : late_nrow;
  for (Index row = 0; row < noutput; row += nrow) {
    const auto rows = std::span(graph.outputs).subspan(row, std::min(nrow, noutput - row));
    capacity = std::max(capacity, round_up(add(late, rows, row) + chunk, chunk));
  }
}

Index DelayPlan::state_nbyte() const {
  return nbyte_of("f32", {ninput, tail}) + nbyte_of("f32", {nkept, pitch_for(capacity)});
}

DelaySums::DelaySums(std::shared_ptr<const DelayPlan> plan)
    : plan_(std::move(plan)),
      tails_("f32", {plan_->ninput, plan_->tail}, plan_->space),
      kept_("f32", {plan_->nkept, pitch_for(plan_->capacity)}, plan_->space) {}

gpu::DelayRows DelaySums::kept_rows(Index offset) const {
  return {pointer_to<float>(kept_), kept_.strides()[0], position_ + offset, plan_->capacity};
}

// Times before 0 come from the tails.
ArrayView DelaySums::staged(const ArrayView& in, Range rows, Range times, Scratch& scratch) const {
  const ArrayView stage =
      scratch.array("f32", {rows.size(), pitch_for(times.size())}).slice(1, 0, times.size());
  const Index nold = std::clamp<Index>(-times.begin, 0, times.size());
  if (nold > 0) {
    strided_copy(tails_.window({{rows.begin, plan_->tail + times.begin}, {rows.size(), nold}}),
                 stage.slice(1, 0, nold));
  }
  if (nold < times.size()) {
    convert(in.window({{rows.begin, times.begin + nold}, {rows.size(), times.size() - nold}}),
            stage.slice(1, nold, times.size()));
  }
  return stage;
}

void DelaySums::run_early(const ArrayView& in, Range times, WorkerPool& pool) {
  const DelayPlan& plan = *plan_;
  const Index nsample = in.shape()[1];
  const bool is_gpu = plan.space == Space::cuda;
  const bool is_usable = in.dtype() == DType("f32") && in.strides()[1] == 1 && !is_gpu;
  const Index step = is_gpu ? times.size() : std::max(tile_nsample, round_up(2 * plan.tail, 16));
  const bool streams = nbyte_of("f32", {plan.nkept, times.size()}) >= streamed_kept_nbyte;
  pool.run(std::ssize(plan.early), [&](Index number) {
    const DelayPlan::Part& part = plan.early[number];
    const Range rows = part.schedule.rows;
    const Index reach = part.schedule.reach;
    for (Index first = times.begin, end = 0; first < times.end; first = end) {
      // Of an input that needs no conversion, only the start has to be joined to the tails.
      const bool is_direct = is_usable && first >= reach;
      end = std::min(times.end, is_usable && !is_direct
                                    ? round_up(reach, 16)
                                    : times.begin + round_up(first - times.begin + 1, step));
      Scratch scratch(plan.space);
      DelayTile tile{rows_of(in, first), kept_rows(first - times.begin), end - first, streams};
      if (!is_direct) {
        tile.source = rows_of(staged(in, rows, {first - reach, end}, scratch), reach);
        tile.source.data -= rows.begin * tile.source.stride;
      }
      is_gpu ? run_on_gpu(part, tile) : run_on_cpu(part.schedule, tile, [](Index) {});
    }
    if (reach == 0 || times.end < nsample) return;
    Scratch scratch(plan.space);
    strided_copy(staged(in, rows, {nsample - reach, nsample}, scratch),
                 tails_.window({{rows.begin, plan.tail - reach}, {rows.size(), reach}}));
  });
}

void DelaySums::run_late(Index offset, const ArrayView& out, bool streams, WorkerPool& pool) const {
  const Index nsample = out.shape()[1];
  const bool is_gpu = plan_->space == Space::cuda;
  const bool is_direct = out.strides()[1] == 1;
  const Index step = is_gpu ? nsample : is_direct ? tile_nsample : tile_nsample / 2;
  const Index nrow = is_gpu ? plan_->noutput : late_nrow;
  const Index share = step * (is_gpu ? 1 : 4);
  const Index nshare = divide_up(nsample, share);
  const auto run_tile = [&](Index number, Index first) {
    const DelayPlan::Part& part = plan_->late[number];
    const Index row = number * nrow;
    const ArrayView window = out.window(
        {{row, first}, {std::min(nrow, plan_->noutput - row), std::min(step, nsample - first)}});
    Scratch scratch(plan_->space);
    const ArrayView target = is_direct ? window : scratch.array("f32", window.shape());
    DelayTile tile{kept_rows(offset + first), rows_of(target), window.shape()[1],
                   streams && is_direct};
    tile.target.data -= row * tile.target.stride;
    is_gpu ? run_on_gpu(part, tile) : run_on_cpu(part.schedule, tile, [](Index) {});
    if (!is_direct) strided_copy(target, window);
  };
  pool.run(std::ssize(plan_->late) * nshare, [&](Index task) {
    const Index begin = task % nshare * share;
    for (Index first = begin; first < std::min(nsample, begin + share); first += step)
      run_tile(task / nshare, first);
  });
}

void DelaySums::push(const ArrayView& in, const ArrayView& out, WorkerPool& pool) {
  const Index nsample = in.shape()[1];
  const Index nskipped = nsample - out.shape()[1];
  for (Index first = 0, end = 0; first < nsample; first = end) {
    end = first + std::min({nsample - first, plan_->chunk, plan_->capacity - position_});
    run_early(in, {first, end}, pool);
    if (const Index wanted = std::max(first, nskipped); wanted < end) {
      run_late(wanted - first, out.slice(1, wanted - nskipped, end - nskipped),
               out.nbyte() >= streamed_output_nbyte, pool);
    }
    position_ = (position_ + end - first) % plan_->capacity;
  }
}

void DelaySums::push(const ArrayView& in, WorkerPool& pool, RowVisitor visit) {
  const Index nsample = in.shape()[1];
  run_early(in, {0, nsample}, pool);
  pool.run(std::ssize(plan_->late), [&](Index part) {
    Scratch scratch;
    float* values = scratch.values<float>(row_margin + nsample) + row_margin;
    run_on_cpu(plan_->late[part].schedule, {kept_rows(0), {values, 0, 0, 0}, nsample},
               [&](Index row) { visit(row, values); });
  });
  position_ = (position_ + nsample) % plan_->capacity;
}

}  // namespace bifrost::detail
