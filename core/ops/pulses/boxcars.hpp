#pragma once

#include <bifrost/core/ops/delay/delay_sums.hpp>
#include <bifrost/core/ops/pulses/boxcars.cuh>

namespace bifrost::detail {

struct Peak {
  float snr = 0;
  /// The noise that it was judged by, as a multiple of the nominal standard deviation.
  float noise = 1;
  Index row = 0;
  /// From the start of the chunk. It may have begun in an earlier one.
  Index end = 0;
  Index width = 0;
  int octave = 0;
};

/// Tries boxcars on the rows that a `DelaySums` makes, a whole chunk at a time.
class BoxcarSearch {
 public:
  /// The plan's chunk must be a power of two, and at least twice `most_width`.
  BoxcarSearch(std::shared_ptr<const DelayPlan> plan, Index most_width, double threshold);

  static Index state_nbyte(const DelayPlan& plan);

  /// `nominal` is the variance of a sum of white noise, and `coverage` the share of that which each
  /// row's valid samples can give. Of peaks in one cell and in nearby rows it gives only the best.
  /// They last until the next call.
  std::span<const Peak> push(const ArrayView& in, double nominal, std::vector<float>& coverage,
                             WorkerPool& pool);

 private:
  void search_on_cpu(const ArrayView& in, const std::vector<float>& coverage, WorkerPool& pool);
  void search_on_gpu(const ArrayView& in, std::vector<float>& coverage, WorkerPool& pool);

  DelaySums sums_;
  gpu::BoxcarChunk chunk_;
  Array states_;
  std::vector<std::vector<Peak>> peaks_by_row_;
  std::vector<Peak> peaks_;
  std::vector<gpu::CellPeak> cells_from_gpu_;
};

/// Adds neighbours in time, and keeps the variance of white noise. Both are f32 [row, time].
void halve_rows(const ArrayView& in, const ArrayView& out, WorkerPool& pool);

// The CPU's kernels.
void search_row(float* values, Index row, const gpu::BoxcarChunk& chunk, float coverage,
                gpu::OctaveState* states, std::vector<Peak>& peaks);
void halve_row(const float* in, Index nout, float scale, float* out);

inline Peak peak_of(const gpu::CellPeak& cell, Index row, int octave) {
  return {cell.snr,
          sqrtf(cell.adopted),
          row,
          Index{cell.last + 1} << octave,
          Index{cell.length} << octave,
          octave};
}

}  // namespace bifrost::detail
