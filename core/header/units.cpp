#include <array>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <chrono>
#include <optional>

namespace bifrost {
namespace {

constexpr int seconds_per_day = 86400;
constexpr int mjd_of_1970 = 40587;

enum Dimension : int { time = 1, frequency = -1, length = 2 };

struct Unit {
  int dimension;
  Rational size;
};

std::optional<Unit> look_up(std::string_view name) {
  name = detail::trim(name);
  if (name.starts_with("1/")) {
    const auto inverse = look_up(name.substr(2));
    if (!inverse) return std::nullopt;
    return Unit{-inverse->dimension, 1 / inverse->size};
  }
  if (name == "min") return Unit{time, 60};
  if (name == "h") return Unit{time, 3600};
  if (name == "day") return Unit{time, seconds_per_day};
  using Entry = std::pair<std::string_view, int>;
  constexpr std::array<Entry, 3> bases{{{"s", time}, {"Hz", frequency}, {"m", length}}};
  constexpr std::array<Entry, 11> prefixes{{{"p", -12},
                                            {"n", -9},
                                            {"u", -6},
                                            {"µ", -6},
                                            {"μ", -6},
                                            {"m", -3},
                                            {"", 0},
                                            {"k", 3},
                                            {"M", 6},
                                            {"G", 9},
                                            {"T", 12}}};
  for (const auto& [base, dimension] : bases) {
    for (const auto& [prefix, exponent] : prefixes) {
      if (name.ends_with(base) && name.substr(0, name.size() - base.size()) == prefix) {
        Rational::Term power = 1;
        for (int i = 0; i < std::abs(exponent); ++i) power *= 10;
        return Unit{dimension, exponent < 0 ? Rational(1, power) : Rational(power, 1)};
      }
    }
  }
  return std::nullopt;
}

bool has_dimension(std::string_view unit, int dimension) {
  const auto known = look_up(unit);
  return known && known->dimension == dimension;
}

}  // namespace

Rational convert_unit(const Rational& value, std::string_view from, std::string_view to) {
  if (from == to) return value;
  const auto source = look_up(from);
  const auto target = look_up(to);
  if (!source || !target || source->dimension != target->dimension) {
    detail::fail("the unit '{}' cannot be converted to '{}'", from, to);
  }
  return value * (source->size / target->size);
}

std::string invert_unit(std::string_view unit) {
  if (unit.empty()) return "";
  return unit.starts_with("1/") ? std::string(unit.substr(2)) : fmt::format("1/{}", unit);
}

bool is_time_unit(std::string_view unit) { return has_dimension(unit, time); }
bool is_frequency_unit(std::string_view unit) { return has_dimension(unit, frequency); }

std::string format_utc(const Rational& unix_seconds) {
  const Rational rounded = unix_seconds + Rational(1, 2'000'000'000);
  const std::int64_t day = (rounded / seconds_per_day).floor();
  if (std::abs(day) > 2'900'000) {
    detail::fail("{} s from 1970 is not a possible time", unix_seconds.to_double());
  }
  const std::int64_t nanosecond = ((rounded - day * seconds_per_day) * 1'000'000'000).floor();
  const std::int64_t second = nanosecond / 1'000'000'000;
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{day}}};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     second / 3600, second / 60 % 60, second % 60, nanosecond % 1'000'000'000);
}

Rational parse_utc(std::string_view text) {
  const auto refuse = [&] {
    detail::fail("'{}' is not a UTC time such as 2026-01-31T12:00:00.25", text);
  };
  std::string_view rest = detail::trim(text);
  if (rest.ends_with('Z')) rest.remove_suffix(1);
  // Each field may be the last, from the day onwards.
  const auto field = [&](std::string_view separators, std::size_t width, int limit) {
    if (rest.empty()) return 0;
    if (!separators.empty()) {
      if (separators.find(rest[0]) == std::string_view::npos) refuse();
      rest.remove_prefix(1);
    }
    if (rest.size() < width || rest.find_first_not_of("0123456789") < width) refuse();
    const int value = std::stoi(std::string(rest.substr(0, width)));
    if (value > limit) refuse();
    rest.remove_prefix(width);
    return value;
  };
  const std::chrono::year year{field("", 4, 9999)};
  const std::chrono::month month{static_cast<unsigned>(field("-", 2, 12))};
  const std::chrono::year_month_day date = year / month / field("-", 2, 31);
  if (!date.ok()) refuse();
  Rational seconds = std::chrono::sys_days{date}.time_since_epoch().count() * seconds_per_day;
  seconds += field("T ", 2, 23) * 3600;
  seconds += field(":", 2, 59) * 60;
  seconds += field(":", 2, 59);
  Rational place(1, 10);
  for (std::string_view separator = "."; !rest.empty(); separator = "") {
    seconds += place * field(separator, 1, 9);
    place *= Rational(1, 10);
  }
  return seconds;
}

void detail::put_time(Value::Map& map, const std::string& key, const Rational& unix_seconds) {
  constexpr std::int64_t year_9999 = 250'000'000'000;
  if (unix_seconds.abs() < year_9999) map[key + "_utc"] = format_utc(unix_seconds);
  map[key] = unix_seconds.to_string();
}

Rational unix_from_mjd(const Rational& mjd) { return (mjd - mjd_of_1970) * seconds_per_day; }

Rational mjd_from_unix(const Rational& unix_seconds) {
  return unix_seconds / seconds_per_day + mjd_of_1970;
}

}  // namespace bifrost
