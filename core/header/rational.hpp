#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bifrost {

/// An exact fraction, for times and coordinates. A result whose terms would pass 126 bits becomes
/// the nearest fraction that fits.
class Rational {
 public:
  __extension__ using Term = __int128;

  constexpr Rational() = default;
  template <std::integral Integer>
  constexpr Rational(Integer value) : numerator_(value) {}
  Rational(Term numerator, Term denominator);
  /// The plainest fraction that rounds to `value`: 0.1 is 1/10, and 1.0 / 44100 is 1/44100.
  Rational(double value);

  /// Reads what `to_string` writes: "7" or "-3/4".
  static Rational parse(std::string_view text);

  Term numerator() const { return numerator_; }
  Term denominator() const { return denominator_; }
  double to_double() const;
  std::string to_string() const;
  std::int64_t floor() const;
  /// Halves round up.
  std::int64_t round() const;
  Rational abs() const { return numerator_ < 0 ? -*this : *this; }

  Rational operator-() const { return {-numerator_, denominator_}; }
  friend Rational operator+(const Rational& a, const Rational& b);
  friend Rational operator*(const Rational& a, const Rational& b);
  friend Rational operator-(const Rational& a, const Rational& b) { return a + -b; }
  friend Rational operator/(const Rational& a, const Rational& b) {
    return a * Rational(b.denominator_, b.numerator_);
  }
  Rational& operator+=(const Rational& other) { return *this = *this + other; }
  Rational& operator*=(const Rational& other) { return *this = *this * other; }
  friend bool operator==(const Rational&, const Rational&) = default;
  friend std::strong_ordering operator<=>(const Rational& a, const Rational& b);

 private:
  Term numerator_ = 0;
  Term denominator_ = 1;
};
}  // namespace bifrost
