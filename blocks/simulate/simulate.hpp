#pragma once

#include <bifrost/blocks/antennas/antennas.hpp>
#include <bifrost/blocks/pipeline/recording.hpp>
#include <memory>

namespace bifrost {

struct Tone {
  double frequency_mhz = 0;
  /// Relative to the noise power in one channel.
  double power = 1;
};

/// A burst of noise with a Gaussian envelope, delayed by dispersion.
struct Pulse {
  /// When its peak reaches the centre of the highest channel, from the start of the data.
  double time_s = 0;
  /// In pc cm^-3.
  double dm = 0;
  /// The full width at half of the peak power.
  double width_s = 1e-3;
  /// At the peak, relative to the noise power.
  double power = 1;
  /// If positive, it repeats, before and after that time, as a pulsar does.
  double period_s = 0;
};

/// Unpolarised noise from one direction.
struct PointSource {
  std::variant<RaDec, AzEl> direction{};
  /// Relative to the noise power in one antenna.
  double power = 1;
};

struct SimulateOptions {
  /// Complex voltages as [time, freq, fine_time, pol], or else powers as [time, pol, freq].
  bool voltages = true;
  Index nchan = 16;
  Index npol = 2;
  double centre_mhz = 1400;
  /// Negative for a descending band.
  double bandwidth_mhz = 16;
  /// Rounded up to whole frames.
  double duration_s = 1;
  /// The voltage samples of one channel in a frame: a GUPPI block, or the sum behind one power.
  Index frame_nsample = 16384;
  /// The standard deviation of the noise in each component of a voltage.
  double noise_rms = 16;
  std::vector<Tone> tones{};
  std::vector<Pulse> pulses{};
  Index seed = 1;
  std::string start_utc = "2025-01-01T00:00:00";
  /// With these, voltages are [time, freq, station, pol], with one sample in a frame. Tones and
  /// pulses come from the first source, or else from the zenith.
  Antennas antennas{};
  std::vector<PointSource> sources{};
  std::optional<Site> site{};
  double ut1_utc_s = 0;
};

/// What a telescope would record of that sky. The same options give the same samples, however they
/// are read.
std::unique_ptr<Recording> simulate(const SimulateOptions& options);

}  // namespace bifrost
