#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/grid/gridding_cpu.hpp>
#include <bifrost/core/ops/grid/romein.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/workplace.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost {
namespace {

using detail::fail;

void check_gridding(const ArrayView& values, const ArrayView& positions, const ArrayView& kernels,
                    const ArrayView& grid) {
  if (!values.dtype().is_complex() || values.rank() == 0)
    fail("the values are {} {}, but must be a complex list", values.dtype().name(),
         values.shape().to_string());
  if (positions.dtype().is_complex() || positions.dtype().is_floating())
    fail("the positions are {}, but must be integers", positions.dtype().name());
  if (!kernels.dtype().is_complex())
    fail("the kernels are {}, but must be complex", kernels.dtype().name());
  if (grid.dtype() != DType("cf32") && grid.dtype() != DType("cf64"))
    fail("the grid is {}, but must be cf32 or cf64", grid.dtype().name());
  const auto require = [&](const char* name, const ArrayView& array, const Shape& wanted) {
    if (array.shape() != wanted)
      fail("{} {}, but values of {} need {}", name, array.shape().to_string(),
           values.shape().to_string(), wanted.to_string());
  };
  const auto length = [](const ArrayView& array, int from_end) {
    return array.rank() < from_end ? 1 : array.shape()[array.rank() - from_end];
  };
  Shape wanted = values.shape();
  wanted.insert(0, positions.rank() > 0 && positions.shape()[0] == 2 ? 2 : 3);
  require("the positions are", positions, wanted);
  wanted = values.shape();
  wanted.push_back(length(kernels, 1));
  wanted.push_back(length(kernels, 1));
  require("the kernels are", kernels, wanted);
  wanted = values.shape();
  wanted[values.rank() - 1] = length(grid, 2);
  wanted.push_back(length(grid, 1));
  require("the grid is", grid, wanted);
}

}  // namespace

void romein(const ArrayView& values, const ArrayView& positions, const ArrayView& kernels,
            const ArrayView& grid) {
  check_gridding(values, positions, kernels, grid);
  detail::Workplace place(grid);
  if (kernels.size() == 0 || grid.size() == 0) return;
  Scratch scratch(place.space());
  const auto dense = [&](const ArrayView& array, DType dtype) {
    return detail::converted(array, dtype, detail::natural_order(array.rank()), scratch);
  };
  const ArrayView cells = dense(place.output(), grid.dtype());
  const int* xs = detail::pointer_to<int>(dense(place.input(positions.slice(0, 0, 2)), "i32"));
  const Index nvis = values.shape()[values.rank() - 1];
  const detail::gpu::RomeinArguments job{dense(place.input(values), grid.dtype()).data(),
                                         xs,
                                         xs + values.size(),
                                         dense(place.input(kernels), grid.dtype()).data(),
                                         cells.data(),
                                         values.size() / nvis,
                                         nvis,
                                         kernels.shape()[kernels.rank() - 1],
                                         grid.shape()[grid.rank() - 2],
                                         grid.shape()[grid.rank() - 1]};
  const int nbit = grid.dtype().component_nbit();
  if (detail::on_gpu(place.space())) {
    const Index nrun = job.nplane * detail::divide_up(nvis, detail::gpu::romein_run);
    detail::cuda::Program("core/ops/grid/romein.cu", {{"NBIT", nbit}})
        .launch("romein", detail::grid_for(nrun * job.side * job.side), &job);
  } else {
    // Each thread has rows of its own, so the order of every sum is fixed.
    WorkerPool& pool = WorkerPool::shared();
    const Index nband = detail::divide_up(pool.nthread(), job.nplane);
    pool.run(job.nplane * nband, [&](Index task) {
      const Index band = task % nband;
      detail::add_patches(job, nbit, task / nband,
                          {job.ny * band / nband, job.ny * (band + 1) / nband});
    });
  }
  if (cells.data() != grid.data()) detail::strided_copy(cells, place.output());
  place.finish();
}

}  // namespace bifrost
