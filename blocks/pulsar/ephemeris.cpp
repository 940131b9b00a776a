#include <bifrost/blocks/pulsar/ephemeris.hpp>
#include <bifrost/core/header/decimal.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost::detail {

long double PhasePolynomial::seconds_to(const Rational& time) const {
  const Rational seconds = time - middle;
  return static_cast<long double>(seconds.numerator()) /
         static_cast<long double>(seconds.denominator());
}

long double PhasePolynomial::turns(long double seconds) const {
  long double sum = 0;
  for (auto power = std::ssize(coefficients) - 1; power >= 0; --power)
    sum = sum * seconds + coefficients[power];
  return sum;
}

double PhasePolynomial::frequency_hz(long double seconds) const {
  long double sum = 0;
  for (auto power = std::ssize(coefficients) - 1; power > 0; --power)
    sum = sum * seconds + static_cast<long double>(power) * coefficients[power];
  return static_cast<double>(sum);
}

PhasePolynomial steady_spin(const Rational& epoch, double period_s, double pdot) {
  const long double frequency = 1 / static_cast<long double>(period_s);
  return {epoch, HUGE_VAL, {0, frequency, -pdot * frequency * frequency / 2}};
}

std::vector<PhasePolynomial> sets_for(std::vector<PhasePolynomial> sets, std::string_view source) {
  std::vector<std::string> names;
  for (const PhasePolynomial& set : sets) {
    if (std::ranges::count(names, set.pulsar) == 0) names.push_back(set.pulsar);
  }
  if (names.size() == 1) return sets;
  // TEMPO drops the J or B, and may cut the name short.
  const auto digits = [](std::string_view name) {
    return trim(name.substr(std::min(name.size(), name.find_first_of("0123456789"))));
  };
  std::erase_if(sets, [&](const PhasePolynomial& set) {
    return digits(set.pulsar).empty() || !digits(source).starts_with(digits(set.pulsar));
  });
  if (sets.empty())
    fail("the polycos are for {}, and the source, '{}', is none of them", join(names), source);
  return sets;
}

const PhasePolynomial& set_at(const std::vector<PhasePolynomial>& sets, const Rational& time) {
  const auto distance = [&](const PhasePolynomial& set) { return std::abs(set.seconds_to(time)); };
  const PhasePolynomial& nearest = *std::ranges::min_element(sets, {}, distance);
  // TEMPO's own sets can be a little further apart than their span.
  if (distance(nearest) > 1.02 * nearest.half_span_s) {
    fail("the polycos do not cover MJD {:.5f}: the nearest are for {:g} minutes around MJD {:.5f}",
         mjd_from_unix(time).to_double(), nearest.half_span_s / 30,
         mjd_from_unix(nearest.middle).to_double());
  }
  return nearest;
}

Rational parse_epoch(std::string_view text) {
  const std::optional<Rational> mjd = parse_decimal(trim(text));
  if (mjd && mjd->abs() > 1'000'000) fail("the epoch is {}, which is too large for an MJD", text);
  return mjd ? unix_from_mjd(*mjd) : concerning("the epoch", [&] { return parse_utc(text); });
}

}  // namespace bifrost::detail
