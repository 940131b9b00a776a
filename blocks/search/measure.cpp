#include <bifrost/blocks/search/cutout.hpp>
#include <bifrost/blocks/search/interference.hpp>
#include <bifrost/blocks/search/measure.hpp>
#include <bifrost/core/host/statistics.hpp>
#include <numbers>
#include <numeric>

namespace bifrost::detail::search {
namespace {

double sum_of(const std::vector<float>& values, Range range) {
  return std::accumulate(values.begin() + range.begin, values.begin() + range.end, 0.0);
}

Track scaled(Track track, double factor) {
  return {track.begin * factor, track.width * factor, track.sweep * factor, track.grain};
}

// It works in samples of the history, and scales its results at the end.
class Measurement {
 public:
  Measurement(const Event& event, const History& history, const Geometry& geometry,
              Index most_width)
      : history_(history),
        geometry_(geometry),
        found_(scaled(event.track, 1 / event.track.grain)),
        noise_(event.noise),
        cutout_(history, geometry, found_, margin_for(most_width)),
        most_nbin_(most_width / cutout_.bin()),
        band_{0, geometry.nchan()},
        all_bins_{0, cutout_.nbin()} {}

  Event run() {
    refine();
    profile_ = cutout_.sum(band_, best_.sweep, all_bins_);
    const double excess = local_excess();
    noise_ *= excess;
    for (double& snr : pulse_.portrait.snrs) snr /= excess;
    paint();
    const Track track = track_of(best_.bins);
    const Verdict verdict =
        judge(track, cutout_.channel_sums(best_.sweep, best_.bins), noise_, history_, geometry_);
    pulse_.is_interference = verdict.is_interference;
    const double snr = verdict.is_interference ? best_.snr / excess : verdict.snr;

    Footprint& footprint = pulse_.footprint;
    footprint = verdict.is_interference && verdict.burst
                    ? *verdict.burst
                    : cutout_.footprint(best_.sweep, lit_bins(), track.width);
    const double grain = found_.grain;
    footprint.extent = scaled(footprint.extent, grain);
    footprint.extent.grain = grain;
    footprint.width *= grain;
    footprint.snr = best_.snr / excess;
    for (Footprint::Fluence& fluence : footprint.fluences)
      fluence = {fluence.total * std::sqrt(grain), fluence.peak * std::sqrt(grain)};
    return {snr, noise_, scaled(track, grain), std::make_shared<const Pulse>(std::move(pulse_))};
  }

 private:
  struct Fit {
    double snr = -1e30;
    double sweep = 0;
    Range bins{};
  };

  double noise_of(Index nchan, Index nbin) const {
    return noise_ * std::sqrt(static_cast<double>(nchan * nbin * cutout_.bin()));
  }

  Track track_of(Range bins) const {
    return {static_cast<double>(cutout_.time_of(bins.begin, best_.sweep)),
            static_cast<double>(bins.size() * cutout_.bin()), best_.sweep, found_.grain};
  }

  Fit fit_at(double sweep) const {
    const Index width = std::llround(found_.width) / cutout_.bin();
    const Index middle = cutout_.nbin() / 2;
    const Index reach = std::min(middle, 2 * width + 3);
    const std::vector<float> profile = cutout_.sum(band_, sweep, {middle - reach, middle + reach});
    Fit best;
    for (Index first = 0; first < 2 * reach; ++first) {
      double sum = 0;
      for (Index length = 1; length <= std::min({2 * width + 1, 2 * reach - first, most_nbin_});
           ++length) {
        sum += profile[first + length - 1];
        const double snr = sum / noise_of(band_.size(), length);
        const Index begin = middle - reach + first;
        if (2 * length >= width && snr > best.snr) best = {snr, sweep, {begin, begin + length}};
      }
    }
    return best;
  }

  // Close trials choose the sweep. The others only show how the S/N falls away.
  void refine() {
    constexpr int nclose = 18;
    constexpr int nfar = 12;
    const double step = std::max(0.25, found_.width / 6);
    const double furthest = std::min(24 * found_.width + 24,
                                     1.5 * static_cast<double>(all_bins_.end * cutout_.bin()) / 2);
    const int ntrial = geometry_.nchan() > 1 ? nclose + nfar : 0;
    for (int trial = -ntrial; trial <= ntrial; ++trial) {
      const int beyond = std::max(0, std::abs(trial) - nclose);
      const double distance =
          step * std::min(std::abs(trial), nclose) *
          std::pow(std::max(1.0, furthest / (step * nclose)), 1.0 * beyond / nfar);
      const double sweep = found_.sweep + std::copysign(distance, trial);
      if (sweep < 0) continue;
      const Fit fit = fit_at(sweep);
      pulse_.portrait.sweeps.push_back(sweep * found_.grain);
      pulse_.portrait.snrs.push_back(fit.snr);
      const bool is_allowed =
          trial == 0 || (beyond == 0 && sweep * found_.grain <= geometry_.max_sweep);
      // Where trials tie, because their delays round alike, the first estimate is the best guide.
      if (is_allowed && (fit.snr > best_.snr || (fit.snr == best_.snr && trial <= 0))) best_ = fit;
    }
  }

  // Noise that has only just risen has not yet shown in the level of the whole row.
  double local_excess() const {
    // Differences, which the slow shadow of a bright pulse does not reach.
    std::vector<float> others;
    for (Index i = 1; i < all_bins_.end; ++i) {
      const bool is_near =
          i >= best_.bins.begin - best_.bins.size() && i < best_.bins.end + best_.bins.size();
      if (!is_near && profile_[i] != 0)
        others.push_back((profile_[i] - profile_[i - 1]) / std::numbers::sqrt2_v<float>);
    }
    if (others.size() < 16) return 1;
    const double sure = 1 - 3.5 / std::sqrt(static_cast<double>(others.size()));
    return std::max(1.0, sure * spread_of(std::span(others)).sigma / noise_of(band_.size(), 1));
  }

  // A bright pulse has wings or a tail far beyond its best boxcar.
  Range lit_bins() const {
    const Index step = best_.bins.size();
    const auto is_lit = [&](Range bins) {
      return bins.size() > 0 && sum_of(profile_, bins) > 2 * noise_of(band_.size(), bins.size());
    };
    Range extent = best_.bins;
    while (is_lit({std::max<Index>(0, extent.begin - step), extent.begin}))
      extent.begin = std::max<Index>(0, extent.begin - step);
    while (is_lit({extent.end, std::min(all_bins_.end, extent.end + step)}))
      extent.end = std::min(all_bins_.end, extent.end + step);
    return extent;
  }

  void paint() {
    // Few enough rows that the pulse shows in each.
    const Index nrow =
        std::min(band_.size(), std::clamp<Index>(std::llround(best_.snr * best_.snr / 4), 16, 128));
    Portrait& portrait = pulse_.portrait;
    portrait.bin = static_cast<double>(cutout_.bin()) * found_.grain;
    portrait.start = -portrait.bin * static_cast<double>(best_.bins.begin + best_.bins.end) / 2;
    for (Index row = 0; row < nrow; ++row) {
      const Range channels{row * band_.size() / nrow, (row + 1) * band_.size() / nrow};
      for (const float sum : cutout_.sum(channels, best_.sweep, all_bins_))
        portrait.waterfall.push_back(static_cast<float>(sum / noise_of(channels.size(), 1)));
    }
    for (const float sum : profile_)
      portrait.profile.push_back(static_cast<float>(sum / noise_of(band_.size(), 1)));
  }

  const History& history_;
  const Geometry& geometry_;
  Track found_;
  double noise_;
  Cutout cutout_;
  Index most_nbin_;
  Range band_;
  Range all_bins_;
  Fit best_;
  std::vector<float> profile_;
  Pulse pulse_;
};

}  // namespace

Event measure(const Event& event, const History& history, const Geometry& geometry,
              Index most_width) {
  return Measurement(event, history, geometry, most_width).run();
}

}  // namespace bifrost::detail::search
