#pragma once

#include <bifrost/core/ops/bands/bands.cuh>
#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost::detail {

/// Throws unless samples at that rate hold the band. A negative `high` means Nyquist.
void check_band(double low, double high, double rate);

/// Appends the sums over a spectrum of cf32 or cf64, as f64. The axis gets an entry for each band.
void add_band_sums(Plan& plan, int axis, std::vector<gpu::Band> bands);

/// The same from samples, which it transforms. Integers are not rescaled.
void add_band_sums_of_samples(Plan& plan, int axis, std::vector<gpu::Band> bands);

double sum_of_squares(const float* values, Index n);
double sum_of_squares(const double* values, Index n);

}  // namespace bifrost::detail
