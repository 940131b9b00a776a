#pragma once

#include <bifrost/core/header/rational.hpp>
#include <bifrost/core/header/value.hpp>
#include <string>
#include <string_view>

namespace bifrost {

/// Converts between s, Hz and m with SI prefixes, min, h, day, and their inverses ("1/ms").
/// Any other unit converts only to itself.
Rational convert_unit(const Rational& value, std::string_view from, std::string_view to);

/// "s" gives "1/s", and "1/s" gives "s".
std::string invert_unit(std::string_view unit);

bool is_time_unit(std::string_view unit);
bool is_frequency_unit(std::string_view unit);

/// Unix seconds as ISO 8601, to the nanosecond.
std::string format_utc(const Rational& unix_seconds);
/// Reads "2026-01-31T12:00:00.25". A blank may stand for the T, and a Z may follow.
Rational parse_utc(std::string_view text);

Rational unix_from_mjd(const Rational& mjd);
Rational mjd_from_unix(const Rational& unix_seconds);

}  // namespace bifrost
