#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bifrost/core/host/text.hpp>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

namespace bifrost::detail {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks(" \t\r\n\0", 5);
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return "";
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string as_utf8(std::string bytes) {
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  const std::size_t low = bytes[0] == '\xFF' ? 0 : 1;
  const auto unit_at = [&](std::size_t i) {
    return static_cast<unsigned>(static_cast<unsigned char>(bytes[i + low]) |
                                 static_cast<unsigned char>(bytes[i + 1 - low]) << 8);
  };
  std::string text;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    unsigned code = unit_at(i);
    if (code >> 10 == 0x36 && i + 3 < bytes.size() && unit_at(i + 2) >> 10 == 0x37)
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(i += 2) & 0x3FF));
    const int nmore = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>((nmore == 0 ? 0 : 0xFF80 >> nmore) | code >> 6 * nmore);
    for (int k = nmore - 1; k >= 0; --k) text += static_cast<char>(0x80 | (code >> 6 * k & 0x3F));
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::vector<std::string> runs_of(const std::vector<int>& numbers) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == std::int64_t{numbers[last]} + 1)
      ++last;
    runs.push_back(last > first ? fmt::format("{}-{}", numbers[first], numbers[last])
                                : std::to_string(numbers[first]));
  }
  return runs;
}

std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (text.empty()) return 0;
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool forbidden = (lead == 0xED && byte(1) > 0x9F) || (lead == 0xF4 && byte(1) > 0x8F);
  return overlong || forbidden ? 0 : length;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    std::size_t length = utf8_length(text);
    const bool control =
        lead < 0x20 || lead == 0x7F ||
        (length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0);
    if (length == 0 || control) {
      result += fmt::format("\\x{:02x}", lead);
      length = 1;
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

std::optional<double> parse_number(std::string_view text) {
  std::string spelling = lower_case(text);
  std::ranges::replace(spelling, 'd', 'e');
  const auto value = parse_whole<double>(spelling);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (const auto exact = parse_whole<std::int64_t>(text)) return exact;
  const auto value = parse_number(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

std::string format_bytes(std::int64_t nbyte) {
  if (nbyte < 1024) return fmt::format("{} bytes", nbyte);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(nbyte) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, units[unit]);
}

namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t cost =
          std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)});
      diagonal = std::exchange(row[j + 1], cost);
    }
  }
  return row.back();
}

}  // namespace

std::string near_miss(std::string_view name, const std::vector<std::string>& known) {
  constexpr std::size_t longest_name = 200;
  if (known.empty() || name.size() > longest_name) return "";
  const auto distance = [&](const std::string& candidate) {
    return edit_distance(lower_case(name), lower_case(candidate));
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  return distance(nearest) <= std::max(nearest.size(), name.size()) / 2
             ? fmt::format(": did you mean '{}'?", nearest)
             : "";
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  const std::string nearest = near_miss(name, known);
  return nearest.empty() && !known.empty() ? fmt::format(": choose from {}", join(known)) : nearest;
}

}  // namespace bifrost::detail
