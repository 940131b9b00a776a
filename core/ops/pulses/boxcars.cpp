#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/pulses/boxcars.hpp>
#include <numbers>
#include <tuple>

namespace bifrost::detail {
namespace {

constexpr std::string_view boxcar_kernels = "core/ops/pulses/boxcars.cu";

Index octaves_for(Index most_width) {
  Index count = 1;
  while ((Index{3} << count) <= most_width) ++count;
  return count;
}

}  // namespace

BoxcarSearch::BoxcarSearch(std::shared_ptr<const DelayPlan> plan, Index most_width,
                           double threshold)
    : sums_(plan),
      chunk_{plan->chunk, octaves_for(most_width), most_width, 1, static_cast<float>(threshold)},
      states_("u8", {plan->noutput, chunk_.noctave * Index{sizeof(gpu::OctaveState)}}, plan->space),
      peaks_by_row_(plan->noutput) {}

Index BoxcarSearch::state_nbyte(const DelayPlan& plan) {
  const Index octaves_on_gpu = nbyte_of("f32", {plan.noutput, 2 * plan.chunk});
  return plan.state_nbyte() + (plan.space == Space::cuda ? octaves_on_gpu : 0);
}

std::span<const Peak> BoxcarSearch::push(const ArrayView& in, double nominal,
                                         std::vector<float>& coverage, WorkerPool& pool) {
  chunk_.nominal = static_cast<float>(nominal);
  peaks_.clear();
  states_.space() == Space::cuda ? search_on_gpu(in, coverage, pool)
                                 : search_on_cpu(in, coverage, pool);
  constexpr Index cell_nrow = 16;
  const auto cell_of = [](const Peak& peak) {
    return std::tuple(peak.row / cell_nrow, peak.octave,
                      ((peak.end - 1) >> peak.octave) / gpu::boxcar_cell);
  };
  std::ranges::sort(
      peaks_, {}, [&](const Peak& peak) { return std::tuple(cell_of(peak), -peak.snr, peak.row); });
  peaks_.erase(std::ranges::unique(peaks_, {}, cell_of).begin(), peaks_.end());
  return peaks_;
}

void BoxcarSearch::search_on_cpu(const ArrayView& in, const std::vector<float>& coverage,
                                 WorkerPool& pool) {
  sums_.push(in, pool, [&](Index row, float* values) {
    search_row(values, row, chunk_, coverage[row],
               pointer_to<gpu::OctaveState>(states_) + row * chunk_.noctave, peaks_by_row_[row]);
  });
  for (std::vector<Peak>& found : peaks_by_row_) {
    peaks_.insert(peaks_.end(), found.begin(), found.end());
    found.clear();
  }
}

void BoxcarSearch::search_on_gpu(const ArrayView& in, std::vector<float>& coverage,
                                 WorkerPool& pool) {
  const Index nrow = states_.shape()[0];
  const auto noctave = static_cast<int>(chunk_.noctave);
  std::vector<int> octave_of_cell;
  for (int octave = 0; octave < noctave; ++octave)
    octave_of_cell.insert(octave_of_cell.end(), gpu::cells_of_octave(chunk_.nsample, octave),
                          octave);
  const Index ncell = std::ssize(octave_of_cell);
  cells_from_gpu_.resize(nrow * ncell);

  Scratch scratch(Space::cuda);
  const ArrayView rows =
      scratch.array("f32", {nrow, round_up(gpu::octave_start(chunk_.nsample, noctave), 32)});
  const ArrayView shares = scratch.array("u8", bytes_of(coverage).shape());
  const ArrayView cells = scratch.array("u8", bytes_of(cells_from_gpu_).shape());
  strided_copy(bytes_of(coverage), shares);
  sums_.push(in, rows.slice(1, gpu::octave_margin, gpu::octave_margin + chunk_.nsample), pool);
  const gpu::BoxcarArguments arguments{chunk_,
                                       pointer_to<float>(rows),
                                       rows.strides()[0],
                                       nrow,
                                       pointer_to<float>(shares),
                                       pointer_to<gpu::OctaveState>(states_),
                                       pointer_to<gpu::CellPeak>(cells),
                                       ncell};
  const cuda::Program program(boxcar_kernels, {});
  program.launch("measure_octaves", {nrow, 32}, &arguments);
  program.launch("find_peaks", grid_for(nrow * ncell), &arguments);
  strided_copy(cells, bytes_of(cells_from_gpu_));
  for (Index i = 0; i < nrow * ncell; ++i) {
    if (cells_from_gpu_[i].snr >= chunk_.threshold)
      peaks_.push_back(peak_of(cells_from_gpu_[i], i / ncell, octave_of_cell[i % ncell]));
  }
}

void halve_rows(const ArrayView& in, const ArrayView& out, WorkerPool& pool) {
  const gpu::HalveArguments rows{pointer_to<float>(in),
                                 pointer_to<float>(out),
                                 in.strides()[0],
                                 out.strides()[0],
                                 out.shape()[0],
                                 out.shape()[1],
                                 1 / std::numbers::sqrt2_v<float>};
  if (on_gpu(out.space()))
    return cuda::Program(boxcar_kernels, {}).launch("halve", grid_for(out.size()), &rows);
  constexpr Index step = 32;
  pool.run(divide_up(rows.nrow, step), [&](Index task) {
    for (Index row = task * step; row < std::min<Index>(rows.nrow, (task + 1) * step); ++row)
      halve_row(rows.in + row * rows.in_stride, rows.nout, rows.scale,
                rows.out + row * rows.out_stride);
  });
}

}  // namespace bifrost::detail
