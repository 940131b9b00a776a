#include <bifrost/blocks/search/cutout.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/delay/schedule.hpp>
#include <cmath>
#include <numeric>

namespace bifrost::detail::search {
namespace {

constexpr Index bins_across_pulse = 8;
constexpr Index most_half_nbin = 128;
constexpr Index spare_nbin = 32;

}  // namespace

Cutout::Cutout(const History& history, const Geometry& geometry, const Track& track, Index margin)
    : geometry_(geometry),
      sweep_(track.sweep),
      bin_(std::max<Index>(1, std::llround(track.width) / bins_across_pulse)),
      half_(std::min(most_half_nbin, margin / bin_)),
      start_(std::llround(track.begin + track.width / 2) - half_ * bin_),
      pitch_(4 * half_ + 2 * spare_nbin),
      bins_(geometry.nchan() * pitch_) {
  const auto delay = [&](Index channel) -> Index {
    return std::llround(geometry.delays[channel] * sweep_);
  };
  for (Index subband = 0; subband < geometry.nsubband(); ++subband) {
    const Range channels = geometry.subband(subband);
    const auto [least, most] = std::minmax({delay(channels.begin), delay(channels.end - 1)});
    const Range times{start_ + least, start_ + most + nbin() * bin_};
    Scratch scratch;
    const float* samples = history.read(channels, times, scratch);
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      const float* in =
          samples + (channel - channels.begin) * times.size() + delay(channel) - least;
      float* out = &bins_[channel * pitch_ + half_ + spare_nbin];
      for (Index i = 0; i < nbin(); ++i) out[i] = std::reduce(in + i * bin_, in + (i + 1) * bin_);
    }
  }
}

Index Cutout::pivot(double sweep) const {
  return std::llround((sweep - sweep_) / static_cast<double>(2 * bin_));
}

const float* Cutout::row(Index channel, double sweep) const {
  const double share = geometry_.delays[channel];
  const double moved = std::round(share * sweep) - std::round(share * sweep_);
  const Index shift = std::llround(moved / static_cast<double>(bin_)) - pivot(sweep);
  return &bins_[channel * pitch_ + half_ + spare_nbin + std::clamp(shift, -half_, half_)];
}

std::vector<double> Cutout::channel_sums(double sweep, Range bins) const {
  std::vector<double> sums(geometry_.nchan());
  for (Index channel = 0; channel < geometry_.nchan(); ++channel) {
    const float* values = row(channel, sweep);
    sums[channel] = std::accumulate(values + bins.begin, values + bins.end, 0.0);
  }
  return sums;
}

Footprint Cutout::footprint(double sweep, Range bins, double width) const {
  Footprint result{{static_cast<double>(time_of(bins.begin, sweep)),
                    static_cast<double>(bins.size() * bin_), sweep},
                   width,
                   {}};
  const std::vector<double> sums = channel_sums(sweep, bins);
  for (Index subband = 0; subband < geometry_.nsubband(); ++subband) {
    const Range channels = geometry_.subband(subband);
    const auto own = std::span(sums).subspan(channels.begin, channels.size());
    result.fluences.push_back(
        {std::accumulate(own.begin(), own.end(), 0.0), std::ranges::max(own)});
  }
  return result;
}

std::vector<float> Cutout::sum(Range channels, double sweep, Range bins) const {
  std::vector<float> total(round_up(bins.size(), 16));
  std::array<const float*, SumGraph::most_terms> rows{total.data()};
  std::size_t nrow = 1;
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    rows[nrow++] = row(channel, sweep) + bins.begin;
    if (nrow < rows.size() && channel + 1 < channels.end) continue;
    add_rows(std::span(rows).first(std::exchange(nrow, 1)), std::ssize(total), total.data());
  }
  total.resize(bins.size());
  return total;
}

}  // namespace bifrost::detail::search
