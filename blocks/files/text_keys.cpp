#include <algorithm>
#include <bifrost/blocks/files/text_keys.hpp>
#include <bifrost/core/header/decimal.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <ranges>

namespace bifrost::detail {

std::string TextKeys::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::optional<Rational> TextKeys::number(std::string_view key) const {
  const std::string value = text(key);
  const auto result = parse_decimal(value);
  if (!value.empty() && !result)
    fail("the header's {} is '{}', which is not a number", key, value.substr(0, 40));
  return result;
}

std::optional<Index> TextKeys::integer(std::string_view key, Index least) const {
  const std::string value = text(key);
  const auto result = parse_integer(value);
  if (!value.empty() && (!result || *result < least))
    fail("the header's {} is '{}', but must be a whole number from {} up", key, value.substr(0, 40),
         least);
  return result;
}

Index TextKeys::required_integer(std::string_view key, Index least) const {
  const std::optional<Index> value = integer(key, least);
  if (!value) fail("the header has no {}", key);
  return *value;
}

std::optional<double> TextKeys::angle(std::string_view key) const {
  const std::string value = text(key);
  const auto ncolon = std::ranges::count(value, ':');
  if (ncolon < 1 || ncolon > 2) return std::nullopt;
  double size = 0;
  double unit = 1;
  for (const auto piece : std::views::split(std::string_view(value), ':')) {
    const auto count = parse_number({piece.begin(), piece.end()});
    if (!count) return std::nullopt;
    size += std::abs(*count) / unit;
    unit *= 60;
  }
  return value[0] == '-' ? -size : size;
}

Value::Map TextKeys::observation(std::string_view source, std::string_view telescope,
                                 std::string_view machine) const {
  Value::Map keys;
  for (const auto& [own, theirs] :
       {std::pair("source_name", source), {"telescope", telescope}, {"machine", machine}}) {
    if (!text(theirs).empty()) keys[own] = text(theirs);
  }
  if (const auto hours = angle("RA"), degrees = angle("DEC"); hours && degrees)
    keys.insert({{"raj", *hours}, {"raj_units", "h"}, {"dej", *degrees}, {"dej_units", "deg"}});
  return keys;
}

}  // namespace bifrost::detail
