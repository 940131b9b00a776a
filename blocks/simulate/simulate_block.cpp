#include <bifrost/blocks/antennas/parameters.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/simulate/simulate_block.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {

using detail::read_numbers;

template <>
struct ParameterType<Tone> {
  static std::string name() { return "[MHz, power]"; }
  static Tone read(const Value& value) {
    Tone tone;
    read_numbers(value, 1, {&tone.frequency_mhz, &tone.power}, name());
    return tone;
  }
  static Value show(const Tone& tone) { return Value::List{tone.frequency_mhz, tone.power}; }
};

template <>
struct ParameterType<Pulse> {
  static std::string name() { return "[time, DM, width, power, period]"; }
  static Pulse read(const Value& value) {
    Pulse pulse;
    read_numbers(value, 2,
                 {&pulse.time_s, &pulse.dm, &pulse.width_s, &pulse.power, &pulse.period_s}, name());
    return pulse;
  }
  static Value show(const Pulse& pulse) {
    return Value::List{pulse.time_s, pulse.dm, pulse.width_s, pulse.power, pulse.period_s};
  }
};

namespace {

/// The two angles of a direction, and a power.
struct SourceNumbers {
  double longitude = 0;
  double latitude = 0;
  double power = 1;
};

}  // namespace

template <>
struct ParameterType<SourceNumbers> {
  static std::string name() { return "[angle, angle, power]"; }
  static SourceNumbers read(const Value& value) {
    SourceNumbers source;
    read_numbers(value, 2, {&source.longitude, &source.latitude, &source.power},
                 "a list of " + name());
    return source;
  }
  static Value show(const SourceNumbers& source) {
    return Value::List{source.longitude, source.latitude, source.power};
  }
};

namespace {

class SimulateSource final : public RecordingSource {
 public:
  explicit SimulateSource(SimulateOptions options) : options_(std::move(options)) {}

  std::string type() const override { return "simulate"; }
  std::unique_ptr<Recording> next_recording() override {
    return std::exchange(done_, true) ? nullptr : simulate(options_);
  }

 private:
  SimulateOptions options_;
  bool done_ = false;
};

struct Options : SimulateOptions {
  std::vector<SourceNumbers> radec;
  std::vector<SourceNumbers> azel;
};

const Registration registration =
    detail::with_site(
        Declare<Options>("simulate", BlockKind::source,
                         "A telescope or an array that sees noise, tones, dispersed pulses, "
                         "pulsars and point sources.")
            .optional("voltages", &Options::voltages,
                      "cf32 [time, freq, fine_time, pol], or else f32 powers [time, pol, freq]")
            .optional("nchan", &Options::nchan, "The number of channels")
            .optional("npol", &Options::npol, "1 or 2 polarisations")
            .optional("centre_mhz", &Options::centre_mhz, "The middle of the band", "MHz")
            .optional("bandwidth_mhz", &Options::bandwidth_mhz, "Negative for a descending band",
                      "MHz")
            .optional("duration_s", &Options::duration_s, "Rounded up to whole frames", "s")
            .optional("frame_nsample", &Options::frame_nsample,
                      "The voltages of one channel in a frame, or behind one power", "samples")
            .optional("noise_rms", &Options::noise_rms, "The noise in each component of a voltage")
            .optional("tones", &Options::tones, "Powers are relative to the noise in a channel")
            .optional("pulses", &Options::pulses,
                      "Times are in seconds, at the highest channel; a period makes a pulsar")
            .optional("seed", &Options::seed, "The same seed gives the same samples")
            .optional("start_utc", &Options::start_utc, "The time of the first sample")
            .optional(
                "antennas", &Options::antennas,
                "A file, or rows of east, north and up in metres; gives [time, freq, station, pol]")
            .optional("sources", &Options::radec,
                      "For antennas: RA and Dec in the ICRS, and power relative to the noise",
                      "deg")
            .optional("azel_sources", &Options::azel,
                      "The same by azimuth and elevation; they stand still", "deg"))
        .made_by([](Options options) {
          for (const auto& [ra, dec, power] : options.radec)
            options.sources.push_back({RaDec{ra, dec}, power});
          for (const auto& [azimuth, elevation, power] : options.azel)
            options.sources.push_back({AzEl{azimuth, elevation}, power});
          return detail::simulate_block(options);
        });

}  // namespace

std::unique_ptr<Block> detail::simulate_block(const SimulateOptions& options) {
  return std::make_unique<SimulateSource>(options);
}

}  // namespace bifrost
