// Shifts each input of type FROM by whole samples, and multiplies it by its factor.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/correct/correct.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    correct(BIFROST_ARGUMENT CorrectArguments arguments) {
  constexpr int ncomponent = Type<FROM>::ncomponent;
  using Value = Pack<float, ncomponent>;
  const Operand* operands = arguments.nest.operands;
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nest.walk.nitem) return;
  Offset at[4];
  locate(arguments.nest, item, at);
  float x[ncomponent];
  load<Type<FROM>, 1>(
      operands[1].data,
      at[1] + reinterpret_cast<const Offset*>(operands[3].data)[at[3]] * arguments.frame_step, x);
  const Value factor = reinterpret_cast<const Value*>(operands[2].data)[at[2]];
  Value& result = reinterpret_cast<Value*>(operands[0].data)[at[0]];
#if FROM / 10 % 10 == 2
  result = {{x[0] * factor.values[0] - x[1] * factor.values[1],
             x[0] * factor.values[1] + x[1] * factor.values[0]}};
#else
  result = {{x[0] * factor.values[0]}};
#endif
}
