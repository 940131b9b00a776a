#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/filter/filter.cuh>
#include <bifrost/core/ops/filter/overlap_save.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <cstring>

namespace bifrost::detail {

OverlapSave::OverlapSave(const Array& responses, Index lead, Index overlap, Space space)
    : responses_(on_gpu(space) ? uploaded(responses) : responses),
      length_(responses.shape()[1]),
      lead_(lead),
      overlap_(overlap) {
  if (on_gpu(space)) return;
  // Timing the candidates for a longer transform would take many seconds.
  FftwPlan::Problem problem{.lengths = {length_}, .measure = length_ <= 1 << 16};
  problem.in_nbyte = problem.out_nbyte = nbyte_of("cf32", problem.lengths);
  forward_ = FftwPlan(problem);
  problem.kind = FftwPlan::Kind::inverse;
  inverse_ = FftwPlan(problem);
}

void OverlapSave::apply(const ArrayView& in, const ArrayView& out, WorkerPool& pool) const {
  if (out.size() == 0) return;
  const int time = in.rank() - 1;
  const Index nsample = in.shape()[time];
  const Index padded = round_up(nsample - overlap_, segment_nsample());
  const Index nseries = in.size() / nsample;
  Scratch scratch(responses_.space());
  const auto dense = [&](Index length) {
    Shape shape = in.shape();
    shape[time] = length;
    return scratch.array("cf32", shape);
  };
  const ArrayView series = dense(padded + overlap_);
  const ArrayView results = dense(padded);
  convert_with(pool, in, series.slice(time, 0, nsample));
  if (nsample < padded + overlap_) fill_zero(series.slice(time, nsample, padded + overlap_));
  const ArrayView rows = series.reinterpreted("cf32", {nseries, padded + overlap_});
  const ArrayView result_rows = results.reinterpreted("cf32", {nseries, padded});
  on_gpu(responses_.space()) ? filter_on_gpu(rows, result_rows)
                             : filter_on_cpu(rows, result_rows, pool);
  convert_with(pool, results.slice(time, 0, nsample - overlap_), out);
}

void OverlapSave::filter_on_cpu(const ArrayView& series, const ArrayView& results,
                                WorkerPool& pool) const {
  constexpr Index nbyte = 8;
  const Index step = segment_nsample();
  const Index nsegment = results.shape()[1] / step;
  const Index per_channel = series.shape()[0] / responses_.shape()[0];
  pool.run(series.shape()[0] * nsegment, [&](Index task) {
    const Index row = task / nsegment;
    Scratch scratch;
    std::byte* spectrum = scratch.bytes(length_ * nbyte);
    std::byte* filtered = scratch.bytes(length_ * nbyte);
    forward_.execute(series.data() + (row * series.shape()[1] + task % nsegment * step) * nbyte,
                     spectrum);
    apply_response(reinterpret_cast<float*>(spectrum),
                   pointer_to<float>(responses_) + row / per_channel * 2 * length_, length_);
    inverse_.execute(spectrum, filtered);
    std::memcpy(results.data() + task * step * nbyte, filtered + lead_ * nbyte, step * nbyte);
  });
}

void OverlapSave::filter_on_gpu(const ArrayView& series, const ArrayView& results) const {
  const Index step = segment_nsample();
  const Shape shape{series.shape()[0], results.shape()[1] / step, length_};
  Scratch scratch(Space::cuda);
  const ArrayView segments = scratch.array("cf32", shape);
  const ArrayView spectra = scratch.array("cf32", shape);
  const auto transform = [&](const ArrayView& from, const ArrayView& to, bool inverse) {
    cuda::FftPlan& plan =
        cuda::fft_plan({.lengths = {length_}, .count = shape[0] * shape[1], .inverse = inverse});
    Scratch work(Space::cuda);
    plan.execute(from.data(), to.data(), work.bytes(plan.work_nbyte()), cuda::stream());
  };
  strided_copy(series.restrided(shape, {series.shape()[1], step, 1}), segments);
  transform(segments, spectra, false);
  const gpu::FilterArguments arguments{pointer_to<float>(spectra), pointer_to<float>(responses_),
                                       length_, spectra.size() / responses_.shape()[0],
                                       spectra.size()};
  cuda::Program("core/ops/filter/filter.cu", {})
      .launch("apply_responses", grid_for(spectra.size()), &arguments);
  transform(spectra, segments, true);
  strided_copy(segments.slice(2, lead_, lead_ + step), results.split(1, step));
}

}  // namespace bifrost::detail
