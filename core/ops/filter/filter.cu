// Multiplies spectra by their responses, in place.

#include <bifrost/core/ops/filter/filter.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    apply_responses(BIFROST_ARGUMENT FilterArguments arguments) {
  using Complex = Pack<float, 2>;
  const Offset item = item_of_thread(0, 1);
  if (item >= arguments.nvalue) return;
  Complex& value = reinterpret_cast<Complex*>(arguments.spectra)[item];
  const Complex a = value;
  const Complex b = reinterpret_cast<const Complex*>(
      arguments
          .responses)[item / arguments.run * arguments.length + (item & (arguments.length - 1))];
  value = {{a.values[0] * b.values[0] - a.values[1] * b.values[1],
            a.values[0] * b.values[1] + a.values[1] * b.values[0]}};
}
