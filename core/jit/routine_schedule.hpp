#pragma once

#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/jit/routine.cuh>
#include <bifrost/core/jit/routine_source.hpp>
#include <bitset>

namespace bifrost::detail {

using AxisSet = std::bitset<max_rank>;

/// How a routine's loops suit its arrays and its device. The number of threads plays no part, so
/// it cannot change the rounding.
struct RoutineSchedule {
  /// The arrays all have the shape, which has rows.
  RoutineSchedule(const Routine& routine, const std::vector<ArrayView>& arrays, const Shape& shape,
                  AxisSet reduced, bool on_gpu);

  LoopNest rows;
  /// With one element where the rows have none.
  LoopNest elements;
  /// Of the elements in a row.
  Index count = 1;
  /// What a piece of every row makes: tiles on the CPU, and blocks on a GPU.
  Index ntile = 1;
  RoutineLayout layout;
  /// Without its memory.
  gpu::Split split{};

 private:
  void cut(Index piece_length);
  void suit_cpu(const Routine& routine, int noperand, int leader, bool elements_are_inner);
  void suit_gpu(bool elements_are_inner);
};

}  // namespace bifrost::detail
