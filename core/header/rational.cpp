#include <array>
#include <bifrost/core/header/decimal.hpp>
#include <bifrost/core/header/rational.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cmath>
#include <limits>

namespace bifrost {
namespace {

using Term = Rational::Term;
using Wide = boost::multiprecision::int512_t;

constexpr Term largest_term = Term{1} << 126;

Term common_divisor(Term a, Term b) {
  while (b != 0) a = std::exchange(b, a % b);
  return a < 0 ? -a : a;
}

// Walks the continued fraction of a/b until it ends, `good` accepts it, or its terms grow too big.
template <class Test>
Rational converge(Wide a, Wide b, const Test& good) {
  const int sign = a < 0 ? -1 : 1;
  a *= sign;
  if (a / b > largest_term) detail::fail("a coordinate is too large: the limit is about 1e37");
  Rational best;
  std::array<Wide, 2> numerators{0, 1};
  std::array<Wide, 2> denominators{1, 0};
  while (b != 0) {
    const Wide whole = a / b;
    numerators = {numerators[1], whole * numerators[1] + numerators[0]};
    denominators = {denominators[1], whole * denominators[1] + denominators[0]};
    if (numerators[1] > largest_term || denominators[1] > largest_term) break;
    best = {sign * static_cast<Term>(numerators[1]), static_cast<Term>(denominators[1])};
    if (good(best)) break;
    a = std::exchange(b, Wide(a - whole * b));
  }
  return best;
}

Rational narrowed(const Wide& numerator, const Wide& denominator) {
  if (abs(numerator) <= largest_term && denominator <= largest_term) {
    return {static_cast<Term>(numerator), static_cast<Term>(denominator)};
  }
  return converge(numerator, denominator, [](const Rational&) { return false; });
}

// A value that someone typed has few digits. Returns 0 for any other.
Rational as_short_decimal(double value) {
  constexpr int ndecimal = 12;
  std::string text = fmt::format("{:.{}e}", value, ndecimal);
  const auto mark = text.find('e');
  const int exponent = std::stoi(text.substr(mark + 1)) - ndecimal;
  if (std::abs(exponent) > 36) return 0;
  text.erase(mark).erase(text.find('.'), 1);
  const Wide digits = std::stoll(text);
  const Wide power = pow(Wide(10), static_cast<unsigned>(std::abs(exponent)));
  return exponent < 0 ? narrowed(digits, power) : narrowed(digits * power, 1);
}

}  // namespace

Rational::Rational(Term numerator, Term denominator) {
  if (denominator == 0) detail::fail("a coordinate was divided by zero");
  const Term divisor = common_divisor(numerator, denominator) * (denominator < 0 ? -1 : 1);
  numerator_ = numerator / divisor;
  denominator_ = denominator / divisor;
}

Rational::Rational(double value) {
  if (!(std::abs(value) < 1e37)) detail::fail("{} cannot be a coordinate", value);
  if (std::abs(value) < 1e-37) return;
  const auto rounds_back = [&](const Rational& guess) { return guess.to_double() == value; };
  *this = as_short_decimal(value);
  if (rounds_back(*this)) return;
  int exponent = 0;
  const Wide mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(value, &exponent), 53));
  exponent -= 53;
  const Wide power = Wide(1) << std::abs(exponent);
  *this = exponent < 0 ? converge(mantissa, power, rounds_back) : narrowed(mantissa * power, 1);
}

Rational Rational::parse(std::string_view text) {
  const auto term = [&](std::string_view digits) {
    const bool negative = digits.starts_with('-');
    digits.remove_prefix(negative ? 1 : 0);
    if (digits.empty() || digits.size() > 38 ||
        digits.find_first_not_of("0123456789") != std::string_view::npos) {
      detail::fail("'{}' is not a fraction such as 3/4", text);
    }
    Term value = 0;
    for (const char digit : digits) value = value * 10 + (digit - '0');
    return negative ? -value : value;
  };
  const auto slash = text.find('/');
  return {term(text.substr(0, slash)),
          slash == std::string_view::npos ? 1 : term(text.substr(slash + 1))};
}

std::optional<Rational> detail::parse_decimal(std::string_view text) {
  const auto rounded = parse_number(text);
  if (!rounded || !(std::abs(*rounded) < 1e18)) return std::nullopt;
  constexpr std::size_t double_ndigit = 17;
  constexpr std::size_t most_places = 18;
  const std::size_t point = text.find('.');
  if (point == std::string_view::npos || text.size() <= double_ndigit - 1 || point > most_places ||
      text.find_first_not_of("0123456789.") != std::string_view::npos) {
    return *rounded;
  }
  const std::string_view places = text.substr(point + 1, most_places);
  return Rational::parse(
      fmt::format("{}{}/1{}", text.substr(0, point), places, std::string(places.size(), '0')));
}

double Rational::to_double() const {
  return static_cast<double>(static_cast<long double>(numerator_) /
                             static_cast<long double>(denominator_));
}

std::string Rational::to_string() const {
  return denominator_ == 1 ? fmt::format("{}", numerator_)
                           : fmt::format("{}/{}", numerator_, denominator_);
}

std::int64_t Rational::floor() const {
  const Term result = numerator_ / denominator_ - (numerator_ % denominator_ < 0 ? 1 : 0);
  if (result > std::numeric_limits<std::int64_t>::max() ||
      result < std::numeric_limits<std::int64_t>::min()) {
    detail::fail("{} does not fit in a 64-bit integer", to_double());
  }
  return static_cast<std::int64_t>(result);
}

std::int64_t Rational::round() const { return (*this + Rational(1, 2)).floor(); }

Rational operator+(const Rational& a, const Rational& b) {
  return narrowed(Wide(a.numerator_) * b.denominator_ + Wide(b.numerator_) * a.denominator_,
                  Wide(a.denominator_) * b.denominator_);
}

Rational operator*(const Rational& a, const Rational& b) {
  return narrowed(Wide(a.numerator_) * b.numerator_, Wide(a.denominator_) * b.denominator_);
}

std::strong_ordering operator<=>(const Rational& a, const Rational& b) {
  return (Wide(a.numerator_) * b.denominator_).compare(Wide(b.numerator_) * a.denominator_) <=> 0;
}

}  // namespace bifrost
