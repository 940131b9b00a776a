// NBIT is the size of a component.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/grid/romein.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    romein(BIFROST_ARGUMENT RomeinArguments job) {
  using T = Either<NBIT == 64, double, float>;
  const int side = static_cast<int>(job.side);
  const Offset nrun = (job.nvis + romein_run - 1) / romein_run;
  const Offset item = item_of_thread(0, 1);
  const Offset run = item / (job.side * side);
  const Offset plane = run / nrun;
  if (plane >= job.nplane) return;
  const int column = static_cast<int>(item % side);
  const int row = static_cast<int>(item / side % side);
  const Offset first = run % nrun * romein_run;
  HeldCell<T> held{static_cast<Pair<T>*>(job.grid) + plane * job.ny * job.nx};
  for (Offset i = first; i < first + romein_run && i < job.nvis; ++i) {
    const Offset vis = plane * job.nvis + i;
    const Offset u = place_in_patch(job.xs[vis], column, side);
    const Offset v = place_in_patch(job.ys[vis], row, side);
    const Offset x = job.xs[vis] + u;
    const Offset y = job.ys[vis] + v;
    if (x < 0 || x >= job.nx || y < 0 || y >= job.ny) continue;
    const Pair<T> value = static_cast<const Pair<T>*>(job.values)[vis];
    const Pair<T> weight = static_cast<const Pair<T>*>(job.kernels)[(vis * side + v) * side + u];
    held.add(y * job.nx + x, value.re * weight.re + value.im * weight.im,
             value.im * weight.re - value.re * weight.im);
  }
  held.flush();
}
