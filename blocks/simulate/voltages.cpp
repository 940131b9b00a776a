#include <bifrost/blocks/simulate/noise.hpp>
#include <bifrost/blocks/simulate/sky.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/fft/fftw_plan.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bit>
#include <cmath>
#include <deque>
#include <map>
#include <mutex>
#include <numbers>

namespace bifrost::detail {
namespace {

using Complex = std::complex<float>;

constexpr double full_turn = 2 * std::numbers::pi;
constexpr Index longest_smear = Index{1} << 20;

std::complex<double> phasor(double turns) {
  return std::polar(1.0, full_turn * (turns - std::floor(turns)));
}

/// Each channel is made in segments on a fixed grid, so that samples do not depend on the reads.
class VoltageSky final : public Sky {
 public:
  VoltageSky(const SimulateOptions& options, bool with_noise)
      : Sky(options), with_noise_(with_noise), tick_s_(sample_time_.to_double()) {
    header_.axes.push_back({"fine_time", options.frame_nsample, Scale{0, sample_time_}, "s"});
    header_.axes.push_back({"pol", options.npol});
    if (!options.pulses.empty()) plan_dispersion();
  }

  Shape storage_order() const override { return {1, 0, 2, 3}; }

  void read(const Box& box, const ArrayView& out) const override {
    const bool one_run = box.extent[2] == options_.frame_nsample;
    const Index count = one_run ? box.extent[0] * box.extent[2] : box.extent[2];
    for (Index channel = box.begin[1]; channel < box.end(1); ++channel) {
      for (Index frame = 0; frame < (one_run ? 1 : box.extent[0]); ++frame) {
        Scratch scratch;
        const ArrayView samples = scratch.array("cf32", {count, options_.npol});
        const Index first = (box.begin[0] + frame) * options_.frame_nsample + box.begin[2];
        make_channel(channel, {first, first + count}, pointer_to<Complex>(samples));
        const Shape& strides = out.strides();
        strided_copy(samples.slice(1, box.begin[3], box.end(3)),
                     out.restrided({count, box.extent[3]}, {strides[2], strides[3]},
                                   frame * strides[0] + (channel - box.begin[1]) * strides[1]));
      }
    }
  }

 private:
  /// A pulse's voltages as [sample, pol]; null where it has none.
  using Segment = std::shared_ptr<const std::vector<Complex>>;
  using SegmentKey = std::tuple<std::size_t, Index, Index>;

  void plan_dispersion() {
    double smear = 0;
    for (const Pulse& pulse : options_.pulses) {
      smear = std::max({smear, smear_s(pulse, 0), smear_s(pulse, options_.nchan - 1)});
    }
    if (smear / tick_s_ > longest_smear) {
      fail(
          "a pulse is smeared over {:.3g} samples of one channel, but the limit is {}: use more "
          "channels",
          smear / tick_s_, longest_smear);
    }
    margin_ = static_cast<Index>(smear / tick_s_) + 256;
    transform_length_ = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(4 * margin_)));
    FftwPlan::Problem problem{.lengths = {transform_length_}, .measure = false};
    problem.in_nbyte = problem.out_nbyte = nbyte_of("cf32", problem.lengths);
    forward_ = FftwPlan(problem);
    problem.kind = FftwPlan::Kind::inverse;
    inverse_ = FftwPlan(problem);
  }

  // `out` is [sample, pol].
  void make_channel(Index channel, Range samples, Complex* out) const {
    const Index width = 2 * options_.npol;
    NoiseStream({options_.seed, channel})
        .fill(samples.begin * width, samples.size() * width,
              with_noise_ ? static_cast<float>(options_.noise_rms) : 0,
              reinterpret_cast<float*>(out));
    for (const Tone& tone : options_.tones) {
      if (channel_of(tone) == channel) add_tone(tone, channel, samples, out);
    }
    const Index segment = transform_length_ - 2 * margin_;
    for (std::size_t pulse = 0; pulse < options_.pulses.size(); ++pulse) {
      for (Index start = samples.begin / segment * segment; start < samples.end; start += segment) {
        const Range wanted{std::max(start, samples.begin), std::min(start + segment, samples.end)};
        const Segment signal = pulse_segment(pulse, channel, start);
        if (!signal) continue;
        Complex* into = out + (wanted.begin - samples.begin) * options_.npol;
        std::transform(into, into + wanted.size() * options_.npol,
                       signal->begin() + (wanted.begin - start) * options_.npol, into, std::plus());
      }
    }
  }

  void add_tone(const Tone& tone, Index channel, Range samples, Complex* out) const {
    constexpr Index segment = 256;
    const double turns_per_sample = (tone.frequency_mhz - centre_mhz(channel)) / width_mhz_;
    const std::complex<double> step = phasor(turns_per_sample);
    const double amplitude = options_.noise_rms * std::sqrt(2 * tone.power);
    std::complex<double> wave;
    for (Index i = samples.begin / segment * segment; i < samples.end; ++i) {
      wave = i % segment == 0 ? amplitude * phasor(turns_per_sample * static_cast<double>(i))
                              : wave * step;
      for (Index pol = 0; pol < options_.npol && i >= samples.begin; ++pol) *out++ += Complex(wave);
    }
  }

  // The power of a pulse as it would be if the whole channel were at its centre frequency.
  bool fill_envelope(const Pulse& pulse, Index channel, Index first, float* power) const {
    const double sigma = sigma_s(pulse) / tick_s_;
    const double reach = reach_in_sigmas * sigma;
    const auto start = static_cast<double>(first);
    const auto length = static_cast<double>(transform_length_);
    bool any = false;
    for_each_arrival(
        pulse, channel, (start - reach) * tick_s_, (start + length + reach) * tick_s_,
        [&](double time) {
          if (!std::exchange(any, true)) std::fill_n(power, transform_length_, 0.0F);
          const double peak = time / tick_s_ - start;
          const auto end = static_cast<Index>(std::clamp(peak + reach + 1, 0.0, length));
          for (auto i = static_cast<Index>(std::clamp(peak - reach, 0.0, length)); i < end; ++i) {
            const double distance = (static_cast<double>(i) - peak) / sigma;
            power[i] += static_cast<float>(pulse.power * std::exp(-distance * distance / 2));
          }
        });
    return any;
  }

  // The response of cold plasma across a channel, less the delay at its centre.
  void fill_chirp(const Pulse& pulse, Index channel, Complex* chirp) const {
    const double centre = centre_mhz(channel);
    const auto length = static_cast<double>(transform_length_);
    for (Index bin = 0; bin < transform_length_; ++bin) {
      const double offset =
          width_mhz_ *
          static_cast<double>(bin < transform_length_ / 2 ? bin : bin - transform_length_) / length;
      const double turns = pulse.dm == 0 ? 0
                                         : 1e6 * dispersion_constant * pulse.dm * offset * offset /
                                               (centre * centre * (centre + offset));
      chirp[bin] = Complex(phasor(header_.sideband * turns) / length);
    }
  }

  // A segment is far longer than the tiles in which it is read, so the latest are kept.
  Segment pulse_segment(std::size_t number, Index channel, Index start) const {
    constexpr Index most_nbyte = 64 << 20;
    const SegmentKey key{number, channel, start};
    std::unique_lock lock(mutex_);
    if (const auto known = segments_.find(key); known != segments_.end()) return known->second;
    lock.unlock();
    Segment segment = make_pulse(number, channel, start - margin_);
    if (!segment) return nullptr;
    lock.lock();
    if (segments_.emplace(key, segment).second) oldest_first_.push_back(key);
    if (std::ssize(segments_) * nbyte_of("cf32", {std::ssize(*segment)}) > most_nbyte) {
      segments_.erase(oldest_first_.front());
      oldest_first_.pop_front();
    }
    return segment;
  }

  Segment make_pulse(std::size_t number, Index channel, Index first) const {
    const Pulse& pulse = options_.pulses[number];
    Scratch scratch;
    auto* power = scratch.values<float>(transform_length_);
    if (!fill_envelope(pulse, channel, first, power)) return nullptr;
    const Index length = transform_length_ - 2 * margin_;
    std::vector<Complex> out(length * options_.npol);
    auto* chirp = scratch.values<Complex>(transform_length_);
    auto* signal = scratch.values<Complex>(transform_length_);
    auto* spectrum = scratch.values<Complex>(transform_length_);
    fill_chirp(pulse, channel, chirp);
    for (Index pol = 0; pol < options_.npol; ++pol) {
      NoiseStream({options_.seed, channel, static_cast<Index>(number), pol})
          .fill(2 * first, 2 * transform_length_, static_cast<float>(options_.noise_rms),
                reinterpret_cast<float*>(signal));
      for (Index i = 0; i < transform_length_; ++i) signal[i] *= std::sqrt(power[i]);
      forward_.execute(reinterpret_cast<std::byte*>(signal),
                       reinterpret_cast<std::byte*>(spectrum));
      for (Index i = 0; i < transform_length_; ++i) spectrum[i] *= chirp[i];
      inverse_.execute(reinterpret_cast<std::byte*>(spectrum),
                       reinterpret_cast<std::byte*>(signal));
      for (Index i = 0; i < length; ++i) out[i * options_.npol + pol] = signal[margin_ + i];
    }
    return std::make_shared<const std::vector<Complex>>(std::move(out));
  }

  bool with_noise_;
  double tick_s_;
  /// The samples at each end of a transform that dispersion spoils.
  Index margin_ = 0;
  Index transform_length_ = 1;
  FftwPlan forward_;
  FftwPlan inverse_;
  mutable std::mutex mutex_;
  mutable std::map<SegmentKey, Segment> segments_;
  mutable std::deque<SegmentKey> oldest_first_;
};

}  // namespace

std::unique_ptr<Recording> simulate_voltages(const SimulateOptions& options, bool with_noise) {
  return std::make_unique<VoltageSky>(options, with_noise);
}

}  // namespace bifrost::detail
