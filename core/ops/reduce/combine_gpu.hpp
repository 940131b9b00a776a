#pragma once

#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/ops/detect/detect_stage.hpp>
#include <bifrost/core/ops/reduce/combine.cuh>
#include <bifrost/core/ops/reduce/combine.hpp>

namespace bifrost::detail {

/// What one GPU kernel makes of its input: a detection if there is one, and then a combination of
/// each `group` neighbours along `axis`.
struct Combination {
  std::optional<Detection> detection{};
  /// -1 unless the detection takes two polarisations.
  int pol_axis = -1;
  /// -1 if nothing is combined.
  int axis = -1;
  Index group = 1;
  Combine how = Combine::sum;
  /// If false, what the output holds takes part too.
  bool overwrite = true;
  double divisor = 1;
};

/// The output is floating, and may be the input itself if the groups have one member.
void combine_on_gpu(const ArrayView& in, const ArrayView& out, const Combination& combination);

/// How a kernel would like long groups to be cut into parts, each with threads of its own.
struct Appetite {
  /// An axis that each item has all of, or -1.
  int whole_axis = -1;
  Index threads_per_item = 1;
  /// The members that the threads of an item take in one step.
  Index members_per_step = 1;
};

/// Calls `launch` with the loops of the results, in no order, and all the arguments but those loops
/// and the team. If the groups were cut, it then combines their parts.
using CombineLaunch =
    FunctionRef<void(LoopNest& loops, const ArrayView& out, gpu::CombineArguments& arguments)>;
void combine_in_parts(const ArrayView& in, const ArrayView& out, const Combination& combination,
                      const Appetite& appetite, CombineLaunch launch);

}  // namespace bifrost::detail
