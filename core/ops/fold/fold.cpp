#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/clean/passes.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/fold/fold.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {

void fold_into(const ArrayView& spectra, std::span<const Gap> gaps,
               std::vector<gpu::FoldPhase>& phases, const ArrayView& totals, WorkerPool& pool) {
  const Index nsample = spectra.shape()[0];
  const Index nchan = spectra.shape()[1];
  const Index nbin = totals.shape()[2];
  const bool is_gpu = on_gpu(totals.space());
  const Index step = is_gpu ? nchan : std::clamp<Index>(nchan / pool.nthread(), 1, 64);
  pool.run(divide_up(nchan, step), [&](Index task) {
    const Index first = task * step;
    const Box box{{0, first}, {nsample, std::min(step, nchan - first)}};
    Scratch scratch(totals.space());
    const ArrayView values = scratch.array("f32", box.extent, {1, 0});
    convert(spectra.window(box), values);
    blank_gaps(gaps, box, values);
    double* sums = pointer_to<double>(totals) + first * nbin;
    gpu::FoldArguments arguments{
        pointer_to<float>(values), nsample, box.extent[1], nsample, nbin, &phases[first], sums,
        sums + nchan * nbin};
    if (!is_gpu) return fold_on_cpu(arguments);
    const ArrayView table = scratch.array("u8", bytes_of(phases).shape());
    strided_copy(bytes_of(phases), table);
    arguments.phases = pointer_to<gpu::FoldPhase>(table);
    cuda::Program("core/ops/fold/fold.cu", {}).launch("fold", grid_for(nchan * nbin), &arguments);
  });
}

}  // namespace bifrost::detail
