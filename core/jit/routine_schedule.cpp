#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/jit/routine_schedule.hpp>
#include <bit>
#include <limits>

namespace bifrost::detail {
namespace {

/// Up to this, a step or a count is compiled in, so that the compiler can shuffle whole vectors.
constexpr Index longest_constant = 16;

Index nelement_in_memory(const ArrayView& array) {
  Index product = 1;
  for (int axis = 0; axis < array.rank(); ++axis)
    product *= array.strides()[axis] == 0 ? 1 : array.shape()[axis];
  return product;
}

// The operand whose layout the loops follow.
int largest_operand(const std::vector<ArrayView>& arrays) {
  return 1 + static_cast<int>(std::ranges::max_element(arrays, {}, nelement_in_memory) -
                              arrays.begin());
}

bool uses_index(const Routine& routine) {
  bool found = false;
  for_each_text(
      routine, [&](const std::string& text) { found |= text.find("_index") != std::string::npos; });
  return found;
}

LoopNest loops_over(AxisSet axes, const std::vector<ArrayView>& arrays, Shape shape, bool counts) {
  std::vector<Shape> strides{Shape::filled(shape.rank(), 0)};
  Index step = counts ? 1 : 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (!axes[axis] || shape[axis] == 0) shape[axis] = 1;
    strides[0][axis] = step;
    step *= shape[axis];
  }
  for (const ArrayView& array : arrays) strides.push_back(array.strides());
  LoopNest loops(shape, strides);
  loops.follow(largest_operand(arrays));
  return loops;
}

Index distance_in(const LoopNest& loops, int operand) {
  const Index stride = std::abs(loops[0].strides[operand]);
  return loops[0].count == 1 || stride == 0 ? std::numeric_limits<Index>::max() : stride;
}

std::vector<int> constant_steps(const LoopNest& loops, int noperand, bool are_wanted) {
  std::vector<int> steps(noperand, RoutineLayout::any_step);
  for (int k = 0; k < noperand && are_wanted; ++k) {
    const Index step = loops[0].strides[k];
    if (step >= 0 && step <= longest_constant) steps[k] = static_cast<int>(step);
  }
  return steps;
}

int threads_for(Index count) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<Index>(count, 1, gpu::block_nthread))));
}

}  // namespace

RoutineSchedule::RoutineSchedule(const Routine& routine, const std::vector<ArrayView>& arrays,
                                 const Shape& shape, AxisSet reduced, bool on_gpu)
    : rows(loops_over(~reduced, arrays, shape, false)),
      elements(loops_over(reduced, arrays, shape, uses_index(routine))) {
  for (int axis = 0; axis < shape.rank(); ++axis) count *= reduced[axis] ? shape[axis] : 1;
  layout.on_gpu = on_gpu;
  layout.is_flat = elements.nloop() == 1;
  split.npiece = 1;
  const int leader = largest_operand(arrays);
  const bool elements_are_inner = distance_in(elements, leader) <= distance_in(rows, leader);
  if (on_gpu) {
    suit_gpu(elements_are_inner);
  } else {
    suit_cpu(routine, static_cast<int>(arrays.size()) + 1, leader, elements_are_inner);
  }
}

void RoutineSchedule::cut(Index piece_length) {
  if (count < 2 * piece_length) return;
  layout.in_pieces = true;
  split.piece_length = piece_length;
  split.npiece = divide_up(count, piece_length);
}

void RoutineSchedule::suit_cpu(const Routine& routine, int noperand, int leader,
                               bool elements_are_inner) {
  // Small arrays of every layout share one kernel: to compile another would take longer than it
  // could save.
  constexpr Index small = 4096;
  constexpr Index one_vector = 8;
  constexpr Index piece_nelement = 1 << 15;
  constexpr Index enough_tiles = 64;
  const Index run = elements[0].count;
  const Index line = rows[0].count;
  const bool is_small = rows.nitem() * elements.nitem() <= small;
  const bool is_narrow = !elements_are_inner && line < one_vector && run > line;
  layout.is_flat = layout.is_flat && !is_small;
  layout.along =
      is_small || is_narrow || (elements_are_inner && run > std::min(longest_constant, line));
  layout.element_steps =
      constant_steps(elements, noperand, !is_small && (layout.along || elements_are_inner));
  const bool is_woven =
      !is_small && is_narrow && elements[0].strides[leader] == line && rows[0].strides[leader] == 1;
  layout.nwoven = is_woven ? static_cast<int>(line) : 1;
  layout.row_steps = constant_steps(rows, noperand, !layout.along || is_woven);

  if (layout.along) {
    layout.width = is_small ? 2 : run < 256 || layout.nwoven > 2 ? 8 : 32 / layout.nwoven;
    layout.depth = is_small ? 1 : 4;
    ntile = rows.nitem() / layout.nwoven;
    if (ntile < enough_tiles || is_narrow) cut(piece_nelement);
    return;
  }
  // The lanes' own numbers stay in the second-level cache, and each stream runs on for many pages.
  constexpr Index lanes_nbyte = 128 << 10;
  layout.width = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::max<Index>(
      one_vector, lanes_nbyte / (state_nbyte(routine) + carried_nbyte(routine) - 1)))));
  if (elements_are_inner) layout.width = std::min(layout.width, 256);
  layout.depth = elements_are_inner ? static_cast<int>(run) : 4;
  ntile = rows.nitem() / line * divide_up(line, Index{layout.width});
  if (ntile < enough_tiles) {
    const Index least = std::max<Index>(128, piece_nelement / std::min<Index>(line, layout.width));
    cut(round_up(std::max(least, divide_up(count * ntile, enough_tiles)), Index{layout.depth}));
  }
}

void RoutineSchedule::suit_gpu(bool elements_are_inner) {
  constexpr Index per_thread = 8;
  constexpr Index enough_blocks = 2048;
  constexpr int warp = 32;
  // Neighbouring threads take neighbours in memory: of one row, or of neighbouring rows.
  const int most_members = elements_are_inner
                               ? gpu::block_nthread
                               : gpu::block_nthread / std::min(warp, threads_for(rows.nitem()));
  split.nmember = std::min(most_members, threads_for(count / per_thread));
  const int nteam = gpu::block_nthread / split.nmember;
  split.member_stride = elements_are_inner ? 1 : nteam;
  ntile = divide_up(rows.nitem(), Index{nteam});
  if (2 * ntile <= enough_blocks) {
    const Index turn = per_thread * split.nmember;
    cut(round_up(std::max(2 * turn, divide_up(count * ntile, enough_blocks)), turn));
  }
}

}  // namespace bifrost::detail
