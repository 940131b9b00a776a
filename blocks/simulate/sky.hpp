#pragma once

#include <bifrost/blocks/simulate/simulate.hpp>
#include <bifrost/core/header/dispersion.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail {

/// What simulated voltages and powers share: the checked options, the axes, and when pulses arrive.
class Sky : public Recording {
 public:
  const Header& header() const final { return header_; }
  Index nframe() const final { return nframe_; }

 protected:
  explicit Sky(SimulateOptions options);

  /// A Gaussian this many standard deviations out is left at zero.
  static constexpr double reach_in_sigmas = 7;

  double centre_mhz(Index channel) const {
    return first_mhz_ + static_cast<double>(channel) * width_mhz_;
  }
  /// Nothing if it is outside the band.
  std::optional<Index> channel_of(const Tone& tone) const;
  static double sigma_s(const Pulse& pulse);
  /// How much later a pulse reaches that frequency than the highest channel.
  double delay_s(const Pulse& pulse, double frequency_mhz) const;
  /// The most by which a part of a channel leads or lags its centre.
  double smear_s(const Pulse& pulse, Index channel) const;
  /// Visits the times from `begin_s` to `end_s` at which it peaks in the centre of a channel.
  void for_each_arrival(const Pulse& pulse, Index channel, double begin_s, double end_s,
                        FunctionRef<void(double)> visit) const;

  SimulateOptions options_;
  /// With the axes time and freq.
  Header header_;
  Rational sample_time_;
  double first_mhz_ = 0;
  double width_mhz_ = 0;

 private:
  Index nframe_ = 0;
};

std::unique_ptr<Recording> simulate_voltages(const SimulateOptions& options,
                                             bool with_noise = true);
std::unique_ptr<Recording> simulate_array(const SimulateOptions& options);
std::unique_ptr<Recording> simulate_powers(const SimulateOptions& options);

}  // namespace bifrost::detail
