// A thread for each result, from type FROM by way of WORKING to TO. The frames that neighbouring
// results share come from the cache.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/fir/taps.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    apply_taps(BIFROST_ARGUMENT TapArguments arguments) {
  using Real = Type<WORKING>::Value;
  constexpr int ncomponent = Type<WORKING>::ncomponent;
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nest.walk.nitem) return;
  Offset at[3];
  locate(arguments.nest, item, at);
  const Real* coeffs = reinterpret_cast<const Real*>(arguments.nest.operands[2].data);
  Real sums[ncomponent] = {};
#pragma unroll 4
  for (Offset tap = 0; tap < arguments.ntap; ++tap) {
    Real values[ncomponent];
    load<Type<FROM>, 1>(arguments.nest.operands[1].data, at[1] + tap * arguments.frame_step,
                        values);
    const Real coefficient = coeffs[(at[2] + tap * arguments.tap_step) * ncomponent];
#pragma unroll
    for (int part = 0; part < ncomponent; ++part) sums[part] += coefficient * values[part];
  }
  store<Type<TO>, 1>(arguments.nest.operands[0].data, at[0], sums);
}
