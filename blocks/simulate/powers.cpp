#include <bifrost/blocks/simulate/noise.hpp>
#include <bifrost/blocks/simulate/sky.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <cmath>
#include <numbers>

namespace bifrost::detail {
namespace {

/// The mean power over a frame and both polarisations, in units of the noise power.
class PowerSky final : public Sky {
 public:
  explicit PowerSky(const SimulateOptions& options)
      : Sky(options), frame_s_((sample_time_ * options.frame_nsample).to_double()) {
    header_.axes.insert(header_.axes.begin() + 1, {"pol", 1});
  }

  void read(const Box& box, const ArrayView& out) const override {
    const Index nchan = box.extent[2];
    const auto scatter = static_cast<float>(1 / std::sqrt(options_.frame_nsample * options_.npol));
    auto* powers = pointer_to<float>(out);
    Scratch scratch;
    auto* noise = scratch.values<float>(nchan);
    std::fill_n(powers, out.size(), 1.0F);
    for (const Tone& tone : options_.tones) {
      const Index column = channel_of(tone).value_or(-1) - box.begin[2];
      for (Index i = 0; column >= 0 && column < nchan && i < box.extent[0]; ++i) {
        powers[i * nchan + column] += static_cast<float>(tone.power);
      }
    }
    for (const Pulse& pulse : options_.pulses) {
      for (Index column = 0; column < nchan; ++column) {
        add_pulse(pulse, box.begin[2] + column, {box.begin[0], box.end(0)}, powers + column, nchan);
      }
    }
    const NoiseStream stream({options_.seed});
    for (Index frame = box.begin[0]; frame < box.end(0); ++frame) {
      stream.fill(frame * options_.nchan + box.begin[2], nchan, scatter, noise);
      for (Index column = 0; column < nchan; ++column) *powers++ *= 1 + noise[column];
    }
  }

 private:
  // Smearing within the channel widens the pulse and keeps its energy.
  void add_pulse(const Pulse& pulse, Index channel, Range frames, float* powers,
                 Index stride) const {
    const double sigma = std::hypot(sigma_s(pulse), smear_s(pulse, channel) / std::numbers::sqrt3);
    const double energy = pulse.power * sigma_s(pulse) * std::sqrt(2 * std::numbers::pi);
    const double reach = reach_in_sigmas * sigma;
    const auto start_of = [&](Index frame) { return static_cast<double>(frame) * frame_s_; };
    const auto frame_at = [&](double time) {
      return static_cast<Index>(std::clamp(time / frame_s_, static_cast<double>(frames.begin),
                                           static_cast<double>(frames.end - 1)));
    };
    for_each_arrival(pulse, channel, start_of(frames.begin) - reach, start_of(frames.end) + reach,
                     [&](double peak) {
                       const auto share_before = [&](Index frame) {
                         return std::erf(std::clamp(start_of(frame) - peak, -reach, reach) /
                                         (sigma * std::numbers::sqrt2)) /
                                2;
                       };
                       for (Index frame = frame_at(peak - reach); frame <= frame_at(peak + reach);
                            ++frame) {
                         powers[(frame - frames.begin) * stride] += static_cast<float>(
                             energy * (share_before(frame + 1) - share_before(frame)) / frame_s_);
                       }
                     });
  }

  double frame_s_;
};

}  // namespace

std::unique_ptr<Recording> simulate_powers(const SimulateOptions& options) {
  return std::make_unique<PowerSky>(options);
}

}  // namespace bifrost::detail
