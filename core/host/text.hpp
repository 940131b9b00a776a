#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bifrost::detail {

std::string_view trim(std::string_view text);
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}
/// Converts UTF-16, which is known by its byte order mark, and leaves all else as it is.
std::string as_utf8(std::string bytes);
std::string lower_case(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// For example "0-3" and "7".
std::vector<std::string> runs_of(const std::vector<int>& numbers);

/// The length of the UTF-8 character that starts `text`, or 0 if it is malformed.
std::size_t utf8_length(std::string_view text);

/// Spells control characters and malformed bytes as `\xNN`, so data cannot steer a terminal.
std::string printable(std::string_view text);

/// A finite number as people write it: blanks, a plus sign and Fortran's `D` exponent are fine.
std::optional<double> parse_number(std::string_view text);

/// Like `parse_number`, but exact over 64 bits. Accepts "8.0" and "1e3".
std::optional<std::int64_t> parse_integer(std::string_view text);

/// To follow the report of an unknown name: ": did you mean ...?", or ": choose from ...".
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

/// Only the first of those, or nothing.
std::string near_miss(std::string_view name, const std::vector<std::string>& known);

/// For example "1.5 MiB".
std::string format_bytes(std::int64_t nbyte);

}  // namespace bifrost::detail
