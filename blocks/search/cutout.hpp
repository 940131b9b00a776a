#pragma once

#include <bifrost/blocks/search/history.hpp>
#include <bifrost/blocks/search/pulse.hpp>

namespace bifrost::detail::search {

/// The channels around a track, each moved by its own delay and summed into bins. Its times and
/// sweeps are in samples of the history.
class Cutout {
 public:
  /// It spans at most `margin` samples on each side.
  Cutout(const History& history, const Geometry& geometry, const Track& track, Index margin);

  Index nbin() const { return 2 * half_; }
  Index bin() const { return bin_; }
  /// The time at which a bin starts, along another sweep through the same middle of the band.
  Index time_of(Index bin, double sweep) const { return start_ + (bin - pivot(sweep)) * bin_; }

  /// The sum over those bins of each channel, along a sweep.
  std::vector<double> channel_sums(double sweep, Range bins) const;
  /// Of those bins along a sweep, in which the pulse is `width` samples wide.
  Footprint footprint(double sweep, Range bins, double width) const;

  /// Some channels summed along that sweep, which may differ by up to `nbin` bins.
  std::vector<float> sum(Range channels, double sweep, Range bins) const;

 private:
  Index pivot(double sweep) const;
  const float* row(Index channel, double sweep) const;

  const Geometry& geometry_;
  double sweep_;
  Index bin_;
  Index half_;
  Index start_;
  /// Each channel has as many zeros on each side as half its bins, and a few.
  Index pitch_;
  std::vector<float> bins_;
};

}  // namespace bifrost::detail::search
