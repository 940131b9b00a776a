#include <bifrost/blocks/simulate/sky.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cmath>
#include <numbers>

namespace bifrost {
namespace detail {
namespace {

void require(bool holds, std::string_view name, double value, std::string_view rule) {
  if (!holds || !std::isfinite(value)) fail("{} is {}, but must be {}", name, value, rule);
}

void check(const SimulateOptions& options) {
  const auto count = [](std::string_view name, Index value, Index most) {
    if (value < 1 || value > most) fail("{} is {}, but must be from 1 to {}", name, value, most);
  };
  count("nchan", options.nchan, Index{1} << 24);
  count("npol", options.npol, 2);
  count("the number of samples in a frame", options.frame_nsample, Index{1} << 28);
  require(true, "the centre frequency", options.centre_mhz, "a number");
  require(std::abs(options.bandwidth_mhz) >= 1e-9, "the bandwidth", options.bandwidth_mhz,
          "a number other than 0");
  require(options.duration_s > 0, "the duration", options.duration_s, "positive");
  require(options.noise_rms > 0, "the noise level", options.noise_rms, "positive");
  for (const Tone& tone : options.tones)
    require(tone.power >= 0, "a tone's power", tone.power, "at least 0");
  for (const Pulse& pulse : options.pulses) {
    require(true, "a pulse's time", pulse.time_s, "a number");
    require(pulse.dm >= 0, "a pulse's DM", pulse.dm, "at least 0");
    require(pulse.width_s > 0, "a pulse's width", pulse.width_s, "positive");
    require(pulse.power >= 0, "a pulse's power", pulse.power, "at least 0");
    require(pulse.period_s == 0 || pulse.period_s >= pulse.width_s, "a pulsar's period",
            pulse.period_s, "at least its width");
    if (pulse.dm > 0 && options.centre_mhz <= std::abs(options.bandwidth_mhz) / 2) {
      fail("a dispersed pulse needs a band that lies above 0 MHz");
    }
  }
}

}  // namespace

Sky::Sky(SimulateOptions options) : options_(std::move(options)) {
  check(options_);
  const Rational width = Rational(options_.bandwidth_mhz) / options_.nchan;
  const Rational first = options_.centre_mhz - width * Rational(options_.nchan - 1, 2);
  first_mhz_ = first.to_double();
  width_mhz_ = width.to_double();
  sample_time_ = 1 / (width.abs() * 1'000'000);
  const Rational frame_time = sample_time_ * options_.frame_nsample;
  require(options_.duration_s / sample_time_.to_double() < 1e15, "the duration",
          options_.duration_s, "shorter");
  nframe_ = -(-options_.duration_s / frame_time).floor();
  header_.dtype = options_.voltages ? "cf32" : "f32";
  header_.axes = {{"time", streamed, Scale{parse_utc(options_.start_utc), frame_time}, "s"},
                  {"freq", options_.nchan, Scale{first, width}, "MHz"}};
  header_.name = "simulation";
  header_.sideband = width < 0 ? -1 : 1;
  header_.keys = {{"source_name", "simulation"},
                  {"telescope", "Fake"},
                  {"machine", "FAKE"},
                  {"dispersion_constant", dispersion_constant}};
  for (const Tone& tone : options_.tones) {
    if (channel_of(tone)) continue;
    const double half = std::abs(options_.bandwidth_mhz) / 2;
    fail("the tone at {} MHz is outside the band, which runs from {} to {} MHz", tone.frequency_mhz,
         options_.centre_mhz - half, options_.centre_mhz + half);
  }
}

std::optional<Index> Sky::channel_of(const Tone& tone) const {
  const double channel = std::floor((tone.frequency_mhz - first_mhz_) / width_mhz_ + 0.5);
  if (channel >= 0 && channel < static_cast<double>(options_.nchan))
    return static_cast<Index>(channel);
  return std::nullopt;
}

double Sky::sigma_s(const Pulse& pulse) { return pulse.width_s / std::sqrt(8 * std::numbers::ln2); }

double Sky::delay_s(const Pulse& pulse, double frequency_mhz) const {
  if (pulse.dm == 0) return 0;
  const double highest = std::max(centre_mhz(0), centre_mhz(options_.nchan - 1));
  return dispersion_constant * pulse.dm *
         (1 / (frequency_mhz * frequency_mhz) - 1 / (highest * highest));
}

double Sky::smear_s(const Pulse& pulse, Index channel) const {
  const double centre = centre_mhz(channel);
  return delay_s(pulse, centre - std::abs(width_mhz_) / 2) - delay_s(pulse, centre);
}

void Sky::for_each_arrival(const Pulse& pulse, Index channel, double begin_s, double end_s,
                           FunctionRef<void(double)> visit) const {
  const double first = pulse.time_s + delay_s(pulse, centre_mhz(channel));
  if (pulse.period_s == 0) {
    if (first >= begin_s && first <= end_s) visit(first);
    return;
  }
  const double phase = std::fmod(first, pulse.period_s);
  for (auto turn = static_cast<Index>(std::ceil((begin_s - phase) / pulse.period_s));; ++turn) {
    const double arrival = phase + static_cast<double>(turn) * pulse.period_s;
    if (arrival > end_s) return;
    visit(arrival);
  }
}

}  // namespace detail

std::unique_ptr<Recording> simulate(const SimulateOptions& options) {
  if (!options.antennas.positions.empty()) return detail::simulate_array(options);
  if (!options.sources.empty()) detail::fail("sources need antennas to see them");
  return options.voltages ? detail::simulate_voltages(options) : detail::simulate_powers(options);
}

}  // namespace bifrost
