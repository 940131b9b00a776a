// Each thread takes one line through a cascade of NSECTION sections, which it holds in registers.

#include <bifrost/core/array/nest.cuh>
#include <bifrost/core/ops/butterworth/sections.cuh>

using namespace bifrost::detail::gpu;

__device__ __forceinline__ void run_cascade(const SectionArguments& arguments, double* sample,
                                            Offset step, double* state) {
  double first[NSECTION], second[NSECTION];
  double level = *sample;
#pragma unroll
  for (int k = 0; k < NSECTION; ++k) {
    const Section& s = arguments.sections[k];
    const double steady = level * (s.b0 + s.b1 + s.b2) / (1 + s.a1 + s.a2);
    first[k] = state ? state[2 * k * arguments.nline] : steady - s.b0 * level;
    second[k] = state ? state[(2 * k + 1) * arguments.nline] : s.b2 * level - s.a2 * steady;
    level = steady;
  }
  for (Offset t = 0; t < arguments.length; ++t, sample += step) {
    double x = *sample;
#pragma unroll
    for (int k = 0; k < NSECTION; ++k) {
      const Section& s = arguments.sections[k];
      const double y = s.b0 * x + first[k];
      first[k] = s.b1 * x + second[k] - s.a1 * y;
      second[k] = s.b2 * x - s.a2 * y;
      x = y;
    }
    *sample = x;
  }
  if (!state) return;
#pragma unroll
  for (int k = 0; k < NSECTION; ++k) {
    state[2 * k * arguments.nline] = first[k];
    state[(2 * k + 1) * arguments.nline] = second[k];
  }
}

extern "C" __global__ void __launch_bounds__(block_nthread)
    filter_sections(BIFROST_ARGUMENT SectionArguments arguments) {
  const Offset line = item_of_thread(0, 1);
  const Offset step = arguments.nline;
  if (line >= step) return;
  double* const first = arguments.lines + line;
  double* const last = first + (arguments.length - 1) * step;
  if (arguments.state) return run_cascade(arguments, first, step, arguments.state + line);
  double* const head = first + arguments.npad * step;
  double* const tail = last - arguments.npad * step;
  for (Offset t = 1; t <= arguments.npad; ++t) {
    head[-t * step] = arguments.edge * *head + arguments.mirror * head[t * step];
    tail[t * step] = arguments.edge * *tail + arguments.mirror * tail[-t * step];
  }
  run_cascade(arguments, first, step, nullptr);
  run_cascade(arguments, last, -step, nullptr);
}
