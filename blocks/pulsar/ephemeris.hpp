#pragma once

#include <bifrost/core/header/rational.hpp>
#include <filesystem>
#include <vector>

namespace bifrost::detail {

/// What TEMPO's DMs go with, in s MHz^2 cm^3/pc.
inline constexpr double tempo_dispersion_constant = 1 / 2.41e-4;

/// A pulsar's turns, as a polynomial in seconds from some time.
struct PhasePolynomial {
  /// In Unix seconds.
  Rational middle{};
  double half_span_s = 0;
  std::vector<long double> coefficients{};
  // Only from polycos.
  std::string pulsar{};
  double dm = 0;
  /// 0 for an infinite frequency.
  double freq_mhz = 0;

  long double seconds_to(const Rational& time) const;
  long double turns(long double seconds) const;
  double frequency_hz(long double seconds) const;
};

PhasePolynomial steady_spin(const Rational& epoch, double period_s, double pdot);

/// Reads a polyco.dat of TEMPO, or of what imitates it.
std::vector<PhasePolynomial> read_polycos(const std::filesystem::path& file);

/// Of several pulsars' sets, those of the source. Throws if that is not clear.
std::vector<PhasePolynomial> sets_for(std::vector<PhasePolynomial> sets, std::string_view source);

/// The set whose middle is nearest. Throws if the time is outside its span.
const PhasePolynomial& set_at(const std::vector<PhasePolynomial>& sets, const Rational& time);

/// As UTC in ISO 8601, or as an MJD.
Rational parse_epoch(std::string_view text);

}  // namespace bifrost::detail
