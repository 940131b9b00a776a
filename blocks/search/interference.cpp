#include <bifrost/blocks/search/cutout.hpp>
#include <bifrost/blocks/search/interference.hpp>
#include <cmath>
#include <numeric>

namespace bifrost::detail::search {
namespace {

/// The squared S/N of each subband that has any.
struct Power {
  /// Their sum, less what noise gives.
  double excess = 0;
  double strongest = 0;
  Index strongest_subband = 0;

  void add(Index subband, double snr) {
    const double square = snr > 0 ? snr * snr : 0;
    excess += square - 0.5;
    if (square <= strongest) return;
    strongest = square;
    strongest_subband = subband;
  }
};

// Interference in a few channels, or left over from zero-DM subtraction, has at least as much power
// in the spectra of one moment as along any sweep through it.
class Judge {
 public:
  Judge(const Track& track, std::vector<double> sums, double noise, const History& history,
        const Geometry& geometry)
      : track_(track),
        sums_(std::move(sums)),
        noise_(noise),
        history_(history),
        geometry_(geometry),
        is_left_(geometry.nsubband(), true) {}

  Verdict run() {
    constexpr int most_bursts = 4;
    constexpr Index fewest_subbands = 3;
    // What is left of a sweep through noise may have this much, having been chosen from so many.
    constexpr double by_chance = 5.5;
    Verdict verdict{remaining_snr(), is_in_few_channels()};
    for (int turn = 0; turn < most_bursts && geometry_.nsubband() >= fewest_subbands; ++turn) {
      const std::optional<Footprint> burst = find_burst();
      if (!burst) break;
      if (!verdict.burst) verdict.burst = burst;
      for (Index i = 0; i < geometry_.nsubband(); ++i)
        is_left_[i] = is_left_[i] && !crosses(burst->extent, i);
      verdict.snr = std::min(verdict.snr, remaining_snr());
      verdict.is_interference = verdict.is_interference || verdict.snr < by_chance;
      if (verdict.is_interference) break;
    }
    return verdict;
  }

 private:
  std::span<const double> sums_in(Index subband) const {
    const Range channels = geometry_.subband(subband);
    return std::span(sums_).subspan(channels.begin, channels.size());
  }

  double snr_in(Index subband, double sum) const {
    return sum / (std::max(1.0, noise_) *
                  std::sqrt(static_cast<double>(geometry_.subband(subband).size()) * track_.width));
  }

  double remaining_snr() const {
    double sum = 0;
    double nchan = 0;
    for (Index i = 0; i < geometry_.nsubband(); ++i) {
      if (!is_left_[i]) continue;
      sum = std::accumulate(sums_in(i).begin(), sums_in(i).end(), sum);
      nchan += static_cast<double>(sums_in(i).size());
    }
    return sum / (noise_ * std::sqrt(std::max(1.0, nchan) * track_.width));
  }

  // Some sweep joins any two or three unrelated spikes.
  bool is_in_few_channels() const {
    constexpr Index few = 3;
    if (geometry_.nchan() < 32) return false;
    std::vector<double> sums = sums_;
    std::ranges::partial_sort(sums, sums.begin() + few, std::greater());
    return std::accumulate(sums.begin(), sums.begin() + few, 0.0) >
           3 * std::accumulate(sums.begin() + few, sums.end(), 0.0);
  }

  bool crosses(const Track& moment, Index subband) const {
    const auto [least, most] = geometry_.subband_delays[subband];
    return track_.begin + least * track_.sweep < moment.begin + moment.width + 1 &&
           track_.begin + most * track_.sweep + track_.width + 1 > moment.begin;
  }

  // Along the sweep, in the subbands that are left; and of those, only where it crosses `moment`.
  Power swept_power(const Track* moment = nullptr) const {
    Power power;
    for (Index i = 0; i < geometry_.nsubband(); ++i) {
      if (is_left_[i] && (moment == nullptr || crosses(*moment, i)))
        power.add(i, snr_in(i, std::accumulate(sums_in(i).begin(), sums_in(i).end(), 0.0)));
    }
    return power;
  }

  // At the moment when the sweep passes its strongest channel.
  std::optional<Footprint> find_burst() const {
    constexpr double beyond_noise = 40;
    const Power swept = swept_power();
    const std::span<const double> strongest = sums_in(swept.strongest_subband);
    const Index channel = &*std::ranges::max_element(strongest) - sums_.data();
    const Index width = std::llround(track_.width);
    const Cutout spectra(
        history_, geometry_,
        {track_.begin + std::round(geometry_.delays[channel] * track_.sweep), track_.width},
        4 * width + 4);
    const Index length = width / spectra.bin();
    const Index centred = (spectra.nbin() - length) / 2;

    std::vector<Power> powers(spectra.nbin() - length + 1);
    for (Index i = 0; i < geometry_.nsubband(); ++i) {
      const std::vector<float> bins = spectra.sum(geometry_.subband(i), 0, {0, spectra.nbin()});
      for (Index first = 0; first < std::ssize(powers); ++first)
        powers[first].add(i, snr_in(i, std::accumulate(&bins[first], &bins[first] + length, 0.0)));
    }
    const auto near = std::span(powers).subspan(centred - length, 2 * length + 1);
    const Power& best = *std::ranges::max_element(near, {}, &Power::excess);
    Range bins{&best - powers.data(), &best - powers.data() + length};
    const Track moment{static_cast<double>(spectra.time_of(bins.begin, 0)), track_.width};

    // It explains all of the event, or is more than the piece of a pulse that would lie there.
    const bool is_burst = best.excess > beyond_noise &&
                          (best.excess > 0.97 * swept.excess - 30 ||
                           best.excess > 1.3 * swept_power(&moment).excess + beyond_noise);
    // Whoever leaves out zero-DM subtraction wants undispersed pulses, if they are broad.
    const bool is_narrow = best.strongest > best.excess * (geometry_.nsubband() < 8 ? 0.85 : 0.33);
    const bool is_wanted = !geometry_.zero_dm && !is_narrow && track_.sweep < 4 * track_.width + 4;
    if (!is_burst || is_wanted) return std::nullopt;
    const double edge = std::max(beyond_noise, best.excess / 2);
    while (bins.begin > 0 && powers[bins.begin - 1].excess > edge) --bins.begin;
    while (bins.end < spectra.nbin() && powers[bins.end - length + 1].excess > edge) ++bins.end;
    return spectra.footprint(0, bins, track_.width);
  }

  Track track_;
  std::vector<double> sums_;
  double noise_;
  const History& history_;
  const Geometry& geometry_;
  std::vector<bool> is_left_;
};

}  // namespace

Verdict judge(const Track& track, std::vector<double> sums, double noise, const History& history,
              const Geometry& geometry) {
  return Judge(track, std::move(sums), noise, history, geometry).run();
}

}  // namespace bifrost::detail::search
