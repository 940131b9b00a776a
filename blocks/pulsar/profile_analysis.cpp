#include <bifrost/blocks/pulsar/profile_analysis.hpp>
#include <bifrost/core/host/statistics.hpp>
#include <complex>
#include <numbers>
#include <numeric>

namespace bifrost::detail {
namespace {

using Phasor = std::complex<double>;

Phasor turned_by(double turns) { return std::polar(1.0, 2 * std::numbers::pi * turns); }

double middle_of(const ProfileStack& stack, const ProfileStack::Stretch& stretch) {
  return (static_cast<double>(stretch.first) + static_cast<double>(stretch.nsample) / 2) /
         static_cast<double>(stack.end());
}

// A simulation may have no noise at all.
double sigma_of(std::vector<double> values, double least) {
  return std::max({values.empty() ? 0 : spread_of(std::span(values)).sigma, least, 1e-100});
}

// Harmonics turn smoothly with a trial drift, where bins could only be moved whole.
class DriftSearch {
 public:
  explicit DriftSearch(const ProfileStack& stack)
      : nharmonic_(std::clamp<Index>((stack.nbin() - 1) / 2, 1, 512)) {
    const Index nbin = stack.nbin();
    std::vector<Phasor> circle(nbin);
    for (Index bin = 0; bin < nbin; ++bin)
      circle[bin] = turned_by(-static_cast<double>(bin) / static_cast<double>(nbin));
    std::vector<double> steps;
    double largest = 0;
    for (const ProfileStack::Stretch& stretch : stack.stretches()) {
      times_.push_back(middle_of(stack, stretch));
      std::vector<Phasor>& harmonics = harmonics_.emplace_back(nharmonic_);
      double previous = 0;
      for (Index bin = 0; bin < nbin; ++bin) {
        if (stretch.total.counts[bin] == 0) continue;
        const double level = stretch.total.sums[bin] / std::sqrt(stretch.total.counts[bin]);
        steps.push_back((level - std::exchange(previous, level)) / std::numbers::sqrt2);
        largest = std::max(largest, std::abs(level));
        for (Index k = 0, place = bin; k < nharmonic_;
             ++k, place += bin - (place + bin >= nbin ? nbin : 0))
          harmonics[k] += stretch.total.sums[bin] * circle[place];
      }
    }
    const double sigma = sigma_of(std::move(steps), 1e-6 * largest);
    unit_ = sigma * sigma * stack.nvalid() / 2;
  }

  double run() const {
    // Further out, the pulse is smeared within each stretch.
    const double reach = static_cast<double>(times_.size()) / 8;
    const Index few = std::min<Index>(32, nharmonic_);
    const double coarse_step = 1 / (8.0 * static_cast<double>(few));
    Trial best = best_around(0, reach, coarse_step, few);
    double step = 1 / (8.0 * static_cast<double>(nharmonic_));
    best = best_around(best.drift, 2 * coarse_step, step, nharmonic_);
    for (int turn = 0; turn < 5; ++turn, step /= 4)
      best = best_around(best.drift, step, step / 4, nharmonic_);

    // Noise alone passes that once in thousands of searches.
    constexpr double least_score = 45;
    const bool is_sure = best.score > least_score && best.score > trial(0, nharmonic_).score + 9 &&
                         std::abs(best.drift) > 3 * standard_error(best);
    return is_sure ? best.drift : 0;
  }

 private:
  struct Trial {
    double drift;
    /// The H test of de Jager et al. (1989), and the number of harmonics that it chose.
    double score;
    Index count;
  };

  std::vector<Phasor> summed(double drift, Index count, Range stretches) const {
    std::vector<Phasor> sums(count);
    for (Index i = stretches.begin; i < stretches.end; ++i) {
      const Phasor step = turned_by(drift * times_[i]);
      Phasor turn = 1;
      for (Index k = 0; k < count; ++k) sums[k] += harmonics_[i][k] * (turn *= step);
    }
    return sums;
  }

  Trial trial(double drift, Index count) const {
    Trial best{drift, -HUGE_VAL, 1};
    double score = 4;
    Index number = 0;
    for (const Phasor& sum : summed(drift, count, {0, std::ssize(times_)})) {
      score += std::norm(sum) / unit_ - 4;
      ++number;
      if (score > best.score) best = {drift, score, number};
    }
    return best;
  }

  Trial best_around(double centre, double reach, double step, Index count) const {
    Trial best = trial(centre, count);
    for (Index i = 1; static_cast<double>(i) * step <= reach; ++i) {
      for (const Index side : {-i, i}) {
        const Trial other = trial(centre + static_cast<double>(side) * step, count);
        if (other.score > best.score) best = other;
      }
    }
    return best;
  }

  // From how the stretches disagree, so that it counts the pulsar's own jitter too.
  double standard_error(const Trial& best) const {
    const Index count = std::ssize(times_);
    const std::vector<Phasor> all = summed(best.drift, best.count, {0, count});
    double scatter = 0;
    double curvature = 0;
    for (Index i = 0; i < count; ++i) {
      const std::vector<Phasor> own = summed(best.drift, best.count, {i, i + 1});
      const double lever = times_[i] - 0.5;
      double pull = 0;
      for (Index k = 0; k < best.count; ++k) {
        const double rate = 2 * std::numbers::pi * static_cast<double>(k + 1) * lever;
        const Phasor match = own[k] * std::conj(all[k]);
        pull += rate * match.imag();
        curvature += rate * rate * match.real();
      }
      scatter += pull * pull;
    }
    return std::sqrt(scatter * static_cast<double>(count) / static_cast<double>(count - 2)) /
           std::abs(curvature);
  }

  Index nharmonic_;
  std::vector<double> times_;
  std::vector<std::vector<Phasor>> harmonics_;
  double unit_ = 1;
};

/// Sums over any run of bins, around the circle.
class RunningSums {
 public:
  explicit RunningSums(const Profile& profile) : before_(2 * profile.size() + 1) {
    for (Index i = 0; i < 2 * profile.size(); ++i) {
      before_.sums[i + 1] = before_.sums[i] + profile.sums[i % profile.size()];
      before_.counts[i + 1] = before_.counts[i] + profile.counts[i % profile.size()];
    }
  }

  /// By how many standard deviations of one sample the run stands out from the other bins.
  std::optional<double> contrast(Index first, Index width) const {
    const Index nbin = before_.size() / 2;
    const double count = before_.counts[first + width] - before_.counts[first];
    const double share = count / before_.counts[nbin];
    if (!(share > 0 && share < 1)) return std::nullopt;
    return (before_.sums[first + width] - before_.sums[first] - share * before_.sums[nbin]) /
           std::sqrt(count * (1 - share));
  }

 private:
  Profile before_;
};

// The scatter of such boxcars in each stretch once the mean profile is gone, which counts slow
// noise too. With few stretches, that of the bins of the whole.
double noise_for(const AlignedStack& stack, Range pulse, double least) {
  constexpr double fewest_stretches = 4;
  const Index nbin = stack.total.size();
  const Index width = pulse.size();
  std::vector<double> contrasts;
  double nstretch = 0;
  double off_pulse_power = 0;
  double noff_pulse = 0;
  for (Profile rest : stack.stretches) {
    if (std::ranges::max(rest.counts) > 0) ++nstretch;
    for (Index bin = 0; bin < nbin; ++bin) {
      if (rest.counts[bin] > 0)
        rest.sums[bin] -= rest.counts[bin] * stack.total.sums[bin] / stack.total.counts[bin];
    }
    const RunningSums running(rest);
    for (Index distance = 0; distance < nbin; distance += std::max<Index>(1, width / 4)) {
      const auto contrast = running.contrast((pulse.begin + distance) % nbin, width);
      if (!contrast) continue;
      contrasts.push_back(*contrast);
      if (std::min(distance, nbin - distance) < std::min(3 * width, nbin / 3)) continue;
      off_pulse_power += *contrast * *contrast;
      ++noff_pulse;
    }
  }
  if (nstretch >= fewest_stretches) {
    // A median misses the one stretch in which the level jumps, and that would pass for a pulse.
    least = std::max(least, std::sqrt(off_pulse_power / std::max(1.0, noff_pulse)));
    return sigma_of(std::move(contrasts), least) * std::sqrt(nstretch / (nstretch - 1));
  }
  contrasts.clear();
  const RunningSums running(stack.total);
  for (Index bin = 0; bin < nbin; ++bin) {
    if (const auto contrast = running.contrast(bin, 1)) contrasts.push_back(*contrast);
  }
  return sigma_of(std::move(contrasts), least);
}

}  // namespace

double find_drift(const ProfileStack& stack) {
  return stack.stretches().size() < 4 ? 0 : DriftSearch(stack).run();
}

AlignedStack::AlignedStack(const ProfileStack& stack, double drift)
    : total(stack.nbin()), subbands(stack.nsubband() * stack.subband_nbin()) {
  for (const ProfileStack::Stretch& stretch : stack.stretches()) {
    const auto shift = [&](Index nbin) {
      return std::llround(drift * middle_of(stack, stretch) * static_cast<double>(nbin));
    };
    stretches.emplace_back(stack.nbin()).add(stretch.total, stack.nbin(), shift(stack.nbin()));
    total.add(stretches.back(), stack.nbin());
    subbands.add(stretch.subbands, stack.subband_nbin(), shift(stack.subband_nbin()));
  }
}

ProfilePeak find_peak(const AlignedStack& stack) {
  const Profile& total = stack.total;
  const Index nbin = total.size();
  const RunningSums running(total);
  double best = 0;
  Range run{0, 1};
  for (Index width = 1; width <= nbin / 2; width += 1 + width / 8) {
    for (Index first = 0; first < nbin; ++first) {
      const double contrast = running.contrast(first, width).value_or(0);
      if (contrast <= best) continue;
      best = contrast;
      run = {first, first + width};
    }
  }
  double weight = 0;
  double moment = 0;
  for (Index bin = run.begin; bin < run.end; ++bin) {
    const double height =
        std::max(0.0, total.sums[bin % nbin]) / std::max(1.0, total.counts[bin % nbin]);
    weight += height;
    moment += height * (static_cast<double>(bin) + 0.5);
  }
  const auto turn = static_cast<double>(nbin);
  return {best / noise_for(stack, run, 1e-9 * best), static_cast<double>(run.size()) / turn,
          weight > 0 ? std::fmod(moment / weight / turn, 1.0) : 0};
}

}  // namespace bifrost::detail
