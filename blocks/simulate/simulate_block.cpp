#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/simulate/simulate_block.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {
namespace {

// Fills `fields` from a list of numbers, of which the first `nrequired` must be there.
void read_numbers(const Value& value, std::size_t nrequired, const std::vector<double*>& fields,
                  const std::string& form) {
  if (!value.is_list() || value.as_list().size() < nrequired ||
      value.as_list().size() > fields.size()) {
    detail::fail("expected {}, but found {}", form, value.to_json());
  }
  for (std::size_t i = 0; i < value.as_list().size(); ++i)
    *fields[i] = value.as_list()[i].as_number();
}

}  // namespace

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

using Options = SimulateOptions;

const Registration registration =
    Declare<Options>("simulate", BlockKind::source,
                     "A telescope that sees noise, tones, dispersed pulses and pulsars.")
        .optional("voltages", &Options::voltages,
                  "cf32 [time, freq, fine_time, pol], or else f32 powers [time, pol, freq]")
        .optional("nchan", &Options::nchan, "The number of channels")
        .optional("npol", &Options::npol, "1 or 2 polarisations")
        .optional("centre_mhz", &Options::centre_mhz, "The middle of the band", "MHz")
        .optional("bandwidth_mhz", &Options::bandwidth_mhz, "Negative for a descending band", "MHz")
        .optional("duration_s", &Options::duration_s, "Rounded up to whole frames", "s")
        .optional("frame_nsample", &Options::frame_nsample,
                  "The voltages of one channel in a frame, or behind one power", "samples")
        .optional("noise_rms", &Options::noise_rms, "The noise in each component of a voltage")
        .optional("tones", &Options::tones, "Powers are relative to the noise in a channel")
        .optional("pulses", &Options::pulses,
                  "Times are in seconds, at the highest channel; a period makes a pulsar")
        .optional("seed", &Options::seed, "The same seed gives the same samples")
        .optional("start_utc", &Options::start_utc, "The time of the first sample")
        .made_by(detail::simulate_block);

}  // namespace

std::unique_ptr<Block> detail::simulate_block(const SimulateOptions& options) {
  return std::make_unique<SimulateSource>(options);
}

}  // namespace bifrost
