#pragma once

#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/clean/clean.cuh>
#include <bifrost/core/ops/plan/workspace.hpp>

// What `clean` does to every sample. Spectra are [time, channel], of any real type, with any
// strides and in any space. Gaps count from their start, and tables are in host memory.
namespace bifrost::detail {

/// Appends a gap for each run of spectra that are all the same, as padding is and noise is not.
void find_padding(const ArrayView& spectra, std::vector<Gap>& gaps);

void take_moments(const ArrayView& spectra, std::span<const Gap> gaps, std::vector<float>& moments,
                  WorkerPool& pool);

/// Invalid samples become 0.
void normalise(const ArrayView& spectra, std::span<const Gap> gaps, std::vector<float>& corrections,
               bool zero_dm, const ArrayView& out, WorkerPool& pool);

/// Puts NaN wherever a gap touches `values`, which is the f32 copy of `box`.
void blank_gaps(std::span<const Gap> gaps, const Box& box, const ArrayView& values);

// The CPU's kernels, for tiles within one part. `weights` is room for a spectrum.
void moments_on_cpu(const gpu::MomentArguments& arguments);
void normalise_on_cpu(const gpu::NormaliseArguments& arguments, float* weights);

}  // namespace bifrost::detail
