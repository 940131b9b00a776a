#pragma once

#include <bifrost/core/array/shape.hpp>
#include <span>
#include <vector>

namespace bifrost::detail {

/// Sums of samples by phase, and how many are behind each.
struct Profile {
  std::vector<double> sums;
  std::vector<double> counts;

  explicit Profile(Index size = 0) : sums(size), counts(size) {}
  Index size() const { return std::ssize(sums); }
  /// For both as rows of `nbin`: adds the other, moved `shift` bins earlier.
  void add(const Profile& other, Index nbin, Index shift = 0);
  /// NaN where there are no samples.
  std::vector<float> means() const;
};

/// A whole sequence in a bounded number of stretches, which double in length as it grows.
class ProfileStack {
 public:
  /// Each has had the mean of each channel taken off. Channels that are constant are left out.
  struct Stretch {
    Index first = 0;
    Index nsample = 0;
    Profile total{};
    /// Coarser, as [subband, bin], for the picture.
    Profile subbands{};
  };

  ProfileStack(Index nchan, Index nbin, Index turn_nsample);

  Index nbin() const { return nbin_; }
  Index subband_nbin() const { return std::min<Index>(nbin_, 256); }
  Index nsubband() const { return std::min<Index>(nchan_, 32); }
  /// The sample at which the open stretch must be closed.
  Index next_end() const { return end() + stretch_nsample_; }
  Index end() const {
    return stretches_.empty() ? 0 : stretches_.back().first + stretches_.back().nsample;
  }
  const std::vector<Stretch>& stretches() const { return stretches_; }
  double nvalid() const { return nvalid_; }
  double mean() const { return sum_ / nvalid_; }

  /// `totals` is [sum or count, channel, bin].
  void add(std::span<const double> totals);
  void close_stretch(Index end_sample);

 private:
  Index nchan_;
  Index nbin_;
  Index stretch_nsample_;
  Index turn_nsample_;
  /// Each channel's mean in the latest stretch in which it had one, or NaN.
  std::vector<double> levels_;
  std::vector<double> open_;
  std::vector<Stretch> stretches_;
  double sum_ = 0;
  double nvalid_ = 0;
};

}  // namespace bifrost::detail
