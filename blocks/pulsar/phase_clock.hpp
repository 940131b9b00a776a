#pragma once

#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/pulsar/ephemeris.hpp>
#include <bifrost/blocks/pulsar/pulsar.hpp>
#include <bifrost/core/ops/fold/fold.cuh>

namespace bifrost::detail {

/// Gives each sample of a sequence its pulse phase.
class PhaseClock {
 public:
  /// `polycos` are those of `options`, if it has any.
  PhaseClock(const Header& header, const FoldOptions& options,
             const std::vector<PhasePolynomial>& polycos);

  double dm() const { return dm_; }
  double ref_freq_mhz() const { return ref_freq_mhz_; }
  double start_phase() const;
  double start_period_s() const;

  /// A straight line for each channel, through the middles of these samples.
  void lines_for(Range samples, Index nbin, std::vector<gpu::FoldPhase>& phases) const;

 private:
  Scale times_;
  std::vector<PhasePolynomial> sets_;
  double dm_ = 0;
  double ref_freq_mhz_ = 0;
  /// For each channel, from a sample's time to when its middle passed the reference frequency.
  std::vector<double> offsets_s_;
};

}  // namespace bifrost::detail
