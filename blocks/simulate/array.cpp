#include <bifrost/blocks/antennas/observatory.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/simulate/noise.hpp>
#include <bifrost/blocks/simulate/sky.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/grid/imager.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <mutex>

namespace bifrost::detail {
namespace {

SimulateOptions sample_by_sample(SimulateOptions options) {
  options.frame_nsample = 1;
  return options;
}

/// A wave reaches the antennas with the phases that it has at the centre of each channel.
class ArraySky final : public Sky {
 public:
  explicit ArraySky(const SimulateOptions& options)
      : Sky(sample_by_sample(options)), nstation_(std::ssize(options.antennas.positions)) {
    if (!options.voltages) fail("antennas record voltages, not powers");
    header_.axes.push_back({"station", nstation_});
    header_.axes.push_back({"pol", options.npol});
    observatory_ = Observatory(options, header_, nstation_);
    observatory_.describe(header_.keys);
    channels_ = ChannelCentres(header_, "an array");
    if (!options.tones.empty() || !options.pulses.empty()) {
      signals_ = simulate_voltages(options_, false);
      if (options.sources.empty()) options_.sources.push_back({AzEl{}, 0});
    }
    for (const PointSource& source : options_.sources) {
      require_within("a source's power", source.power, 0, 1e12);
      std::visit([](const auto& direction) { check_angles(direction); }, source.direction);
      if (std::holds_alternative<RaDec>(source.direction))
        period_nframe_ =
            observatory_.steady_nframe(channels_.highest_hz(), sample_time_.to_double());
    }
    for (const Vector3& direction : directions_in(0)) {
      if (direction[2] < 0)
        warn("a source is below the horizon at the start, and is not seen until it rises");
    }
  }

  void read(const Box& box, const ArrayView& out) const override {
    const Index most = std::max<Index>(16, (Index{1} << 14) / nstation_);
    for (Index first = box.begin[0]; first < box.end(0);) {
      const Index count =
          std::min({box.end(0) - first, period_nframe_ - first % period_nframe_, most});
      const std::vector<Vector3> directions = directions_in(first / period_nframe_);
      for (Index channel = box.begin[1]; channel < box.end(1); ++channel) {
        Scratch scratch;
        const ArrayView samples = scratch.array("cf32", {count, 1, nstation_, options_.npol});
        const Index width = 2 * samples.strides()[0];
        NoiseStream({options_.seed, channel})
            .fill(first * width, count * width, static_cast<float>(options_.noise_rms),
                  pointer_to<float>(samples));
        for (Index source = 0; source < std::ssize(directions); ++source) {
          if (directions[source][2] >= 0)
            add_source(source, directions[source], channel, first, samples);
        }
        strided_copy(samples.window(box.with(0, 0, count).with(1, 0, 1)),
                     out.slice(0, first - box.begin[0], first - box.begin[0] + count)
                         .slice(1, channel - box.begin[1], channel - box.begin[1] + 1));
      }
      first += count;
    }
  }

 private:
  std::vector<Vector3> directions_in(Index period) const {
    const std::lock_guard lock(mutex_);
    if (period == known_period_) return known_directions_;
    std::vector<Vector3> directions;
    std::optional<LocalSky> sky;
    for (const PointSource& source : options_.sources) {
      if (const auto* position = std::get_if<RaDec>(&source.direction)) {
        if (!sky)
          sky = observatory_.sky_at(
              header_.axes[0].scale_in("s").at(period * period_nframe_ + period_nframe_ / 2));
        directions.push_back(sky->direction_of(*position));
      } else {
        directions.push_back(direction_of(std::get<AzEl>(source.direction)));
      }
    }
    known_period_ = period;
    return known_directions_ = directions;
  }

  void add_source(Index source, const Vector3& direction, Index channel, Index first,
                  const ArrayView& samples) const {
    const Index count = samples.shape()[0];
    const Index npol = options_.npol;
    Scratch scratch;
    auto* wave = scratch.values<std::complex<float>>(count * npol);
    NoiseStream({options_.seed, channel, source})
        .fill(2 * first * npol, 2 * count * npol,
              static_cast<float>(options_.noise_rms * std::sqrt(options_.sources[source].power)),
              reinterpret_cast<float*>(wave));
    if (signals_ && source == 0) {
      const ArrayView more = scratch.array("cf32", {count, 1, 1, npol});
      signals_->read({{first, channel, 0, 0}, more.shape()}, more);
      std::transform(wave, wave + count * npol, pointer_to<std::complex<float>>(more), wave,
                     std::plus());
    }
    auto* phases = scratch.values<std::complex<float>>(nstation_);
    for (Index station = 0; station < nstation_; ++station) {
      const double turns = channels_.signed_hz(channel) *
                           dot(observatory_.positions()[station], direction) / speed_of_light;
      phases[station] =
          std::polar(1.0F, static_cast<float>(2 * std::numbers::pi * (turns - std::floor(turns))));
    }
    npol == 2 ? add_products<4>(wave, phases, samples) : add_products<2>(wave, phases, samples);
  }

  // The components of a station's polarisations make one short vector.
  template <Index width>
  void add_products(const std::complex<float>* wave, const std::complex<float>* phases,
                    const ArrayView& samples) const {
    float* __restrict next = pointer_to<float>(samples);
    for (Index frame = 0; frame < samples.shape()[0]; ++frame) {
      std::array<float, width> plain{};
      std::array<float, width> turned{};
      for (Index i = 0; i < width; i += 2, ++wave) {
        plain[i] = turned[i + 1] = wave->real();
        plain[i + 1] = wave->imag();
        turned[i] = -wave->imag();
      }
      for (Index station = 0; station < nstation_; ++station, next += width) {
        const std::complex<float> phase = phases[station];
        for (Index i = 0; i < width; ++i)
          next[i] += phase.real() * plain[i] + phase.imag() * turned[i];
      }
    }
  }

  Index nstation_;
  Observatory observatory_;
  ChannelCentres channels_;
  /// The tones and pulses, if there are any.
  std::unique_ptr<Recording> signals_;
  /// The frames for which the sky stands still.
  Index period_nframe_ = Index{1} << 62;
  mutable std::mutex mutex_;
  mutable Index known_period_ = -1;
  mutable std::vector<Vector3> known_directions_;
};

}  // namespace

std::unique_ptr<Recording> simulate_array(const SimulateOptions& options) {
  return std::make_unique<ArraySky>(options);
}

}  // namespace bifrost::detail
