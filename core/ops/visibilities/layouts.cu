// HOW is a Relayout, and NBIT the size of a component.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/visibilities/layouts.cuh>

using namespace bifrost::detail::gpu;

extern "C" __global__ void __launch_bounds__(block_nthread)
    relayout(BIFROST_ARGUMENT RelayoutArguments job) {
  const Offset item = item_of_thread(0, 1);
  const Offset row = item / job.nstation;
  const Offset matrix = row / job.nstation;
  if (matrix >= job.nframe * job.nchan) return;
  relayout_stations<Either<NBIT == 64, double, float>, HOW>(
      job, matrix / job.nchan, matrix % job.nchan, row % job.nstation, item % job.nstation);
}
