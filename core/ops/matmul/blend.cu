// Scales products and adds them to the output, whose type is TO. FROM is that of the products.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/matmul/blend.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    blend(BIFROST_ARGUMENT BlendArguments arguments) {
  using From = Type<FROM>;
  using To = Type<TO>;
  using Real = Either<From::is_floating && From::nbit == 32 && To::nbit == 32, float, double>;
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nest.walk.nitem) return;
  Offset at[3];
  locate(arguments.nest, item, at);
  const bool is_hermitian = arguments.diagonal >= 0;
  if (is_hermitian && at[2] > arguments.diagonal) return;

  Real values[To::ncomponent];
  const char* results = arguments.nest.operands[1].data;
#if FROM % 10 == 2
  load<From, 1>(results, at[1], values);
#else
  const int* real_row = reinterpret_cast<const int*>(results) + at[1];
  const int* imaginary_row = real_row + arguments.left_step;
  values[0] = real_row[0] -
              arguments.left_sign * arguments.right_sign * imaginary_row[arguments.right_step];
  values[1] = arguments.right_sign * real_row[arguments.right_step] +
              arguments.left_sign * imaginary_row[0];
#endif
  if (To::ncomponent == 2 && is_hermitian && at[2] == arguments.diagonal)
    values[To::ncomponent - 1] = 0;

  Real before[To::ncomponent] = {};
  char* out = arguments.nest.operands[0].data;
  if (arguments.beta != 0) load<To, 1>(out, at[0], before);
#pragma unroll
  for (int part = 0; part < To::ncomponent; ++part)
    values[part] = Real(arguments.alpha) * values[part] + Real(arguments.beta) * before[part];
  store<To, 1>(out, at[0], values);
}
