#include <bifrost/blocks/pulsar/profile_stack.hpp>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

namespace bifrost::detail {

void Profile::add(const Profile& other, Index nbin, Index shift) {
  shift = (shift % nbin + nbin) % nbin;
  for (Index i = 0; i < size(); ++i) {
    const Index from = i - i % nbin + (i + shift) % nbin;
    sums[i] += other.sums[from];
    counts[i] += other.counts[from];
  }
}

std::vector<float> Profile::means() const {
  std::vector<float> result(sums.size(), std::numeric_limits<float>::quiet_NaN());
  for (Index i = 0; i < size(); ++i) {
    if (counts[i] > 0) result[i] = static_cast<float>(sums[i] / counts[i]);
  }
  return result;
}

ProfileStack::ProfileStack(Index nchan, Index nbin, Index turn_nsample)
    : nchan_(nchan),
      nbin_(nbin),
      stretch_nsample_(turn_nsample),
      turn_nsample_(turn_nsample),
      levels_(nchan, NAN),
      open_(2 * nchan * nbin) {}

void ProfileStack::add(std::span<const double> totals) {
  std::ranges::transform(open_, totals, open_.begin(), std::plus());
}

void ProfileStack::close_stretch(Index end_sample) {
  constexpr std::size_t most_stretches = 128;
  Stretch stretch{end(), end_sample - end(), Profile(nbin_), Profile(nsubband() * subband_nbin())};
  for (Index channel = 0; channel < nchan_; ++channel) {
    const double* sums = &open_[channel * nbin_];
    const double* counts = sums + nchan_ * nbin_;
    const double sum = std::accumulate(sums, sums + nbin_, 0.0);
    const double count = std::accumulate(counts, counts + nbin_, 0.0);
    bool varies = false;
    for (Index bin = 0; bin < nbin_ && !varies; ++bin)
      varies =
          std::abs(sums[bin] * count - counts[bin] * sum) > 1e-12 * std::abs(sum) * counts[bin];
    if (!varies) continue;
    // The mean of a part of a turn would take some of the pulse with it.
    double& level = levels_[channel];
    if (std::isnan(level) || stretch.nsample >= std::min(stretch_nsample_, 4 * turn_nsample_))
      level = sum / count;
    sum_ += level * count;
    nvalid_ += count;
    for (Index bin = 0; bin < nbin_; ++bin) {
      const double excess = sums[bin] - counts[bin] * level;
      const Index cell =
          channel * nsubband() / nchan_ * subband_nbin() + bin * subband_nbin() / nbin_;
      stretch.total.sums[bin] += excess;
      stretch.total.counts[bin] += counts[bin];
      stretch.subbands.sums[cell] += excess;
      stretch.subbands.counts[cell] += counts[bin];
    }
  }
  std::ranges::fill(open_, 0.0);
  stretches_.push_back(std::move(stretch));
  if (stretches_.size() < most_stretches) return;
  for (std::size_t i = 0; i < most_stretches / 2; ++i) {
    Stretch pair = std::move(stretches_[2 * i]);
    const Stretch& second = stretches_[2 * i + 1];
    pair.nsample += second.nsample;
    pair.total.add(second.total, nbin_);
    pair.subbands.add(second.subbands, subband_nbin());
    stretches_[i] = std::move(pair);
  }
  stretches_.resize(most_stretches / 2);
  stretch_nsample_ *= 2;
}

}  // namespace bifrost::detail
