#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/core/jit/routine_schedule.hpp>
#include <bifrost/core/ops/functions/results.hpp>
#include <bifrost/core/ops/map/map.hpp>

// From arrays as users have them to a call of a kernel.
namespace bifrost::detail {

/// Throws if an axis is out of range, or is there twice.
AxisSet reduced_axes(const Over& over, int rank);

/// What reducing the inputs gives.
Results reduction_results(const MapValues& inputs, const Over& over, std::vector<DType> dtypes);

/// Replaces each read-only array that a writable one would overwrite before it was read with a
/// copy. If `allows_same`, that is not so where the two are the very same view.
void copy_overlapped_inputs(MapValues& values, FunctionRef<bool()> allows_same);

/// The placeholders as code sees them.
TypeNames types_in_code(TypeNames placeholders);

/// There is a value for each parameter, and the arrays broadcast to `shape`.
void run_routine(const Routine& routine, const MapValues& values, const Shape& shape,
                 AxisSet reduced);

/// For a routine whose parameters are the inputs, and then outputs for each row.
void run_reduction(const Routine& routine, MapValues inputs, const std::vector<ArrayView>& outputs,
                   const Over& over);

}  // namespace bifrost::detail
