#pragma once

#include <bifrost/core/ops/fft/fftw_plan.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost::detail {

/// Filters complex series, each channel with its own response.
class OverlapSave {
 public:
  /// `responses` is cf32 [channel, bin] in host memory, with a power of two of bins, and carries
  /// the transforms' normalisation. Of each transform `lead` samples at the start are spoilt, and
  /// `overlap`, a multiple of 16, in all.
  OverlapSave(const Array& responses, Index lead, Index overlap, Space space);

  Index segment_nsample() const { return length_ - overlap_; }

  /// Both are [channel, ..., time], and `out` is cf32 and shorter by the overlap.
  void apply(const ArrayView& in, const ArrayView& out, WorkerPool& pool) const;

 private:
  void filter_on_cpu(const ArrayView& series, const ArrayView& results, WorkerPool& pool) const;
  void filter_on_gpu(const ArrayView& series, const ArrayView& results) const;

  Array responses_;
  Index length_;
  Index lead_;
  Index overlap_;
  FftwPlan forward_;
  FftwPlan inverse_;
};

/// The CPU's kernel, over `n` complex values.
void apply_response(float* spectrum, const float* response, Index n);

}  // namespace bifrost::detail
