#pragma once

#include <bifrost/core/jit/map_kernel.hpp>
#include <bifrost/core/jit/routine_schedule.hpp>

namespace bifrost::detail {

struct RoutineCall {
  Shape shape;
  AxisSet reduced;
  bool on_gpu = false;
  // One of each for each parameter. The arrays have the shape.
  std::vector<MapVariable> variables{};
  std::vector<MapBinding> bindings{};
};

/// Compiles by way of the kernel cache. On a GPU the work is queued, and otherwise done by `pool`.
void run_kernel(const Routine& routine, const RoutineCall& call, WorkerPool& pool);

}  // namespace bifrost::detail
