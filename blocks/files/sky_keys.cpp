#include <fmt/format.h>

#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost::detail {

double from_packed_angle(double packed) {
  const double size = std::abs(packed);
  const double whole = std::floor(size / 1e4);
  const double minutes = std::floor(std::fmod(size, 1e4) / 100);
  return std::copysign(whole + minutes / 60 + std::fmod(size, 100) / 3600, packed);
}

double to_packed_angle(double angle) {
  // Rounded first, so that 59.9999999 seconds carry into the minutes.
  const double seconds = std::round(std::abs(angle) * 3600e6) / 1e6;
  const double whole = std::floor(seconds / 3600);
  const double minutes = std::floor(std::fmod(seconds, 3600) / 60);
  return std::copysign(whole * 1e4 + minutes * 100 + std::fmod(seconds, 60), angle);
}

std::string sexagesimal(double angle, const char* plus) {
  const double packed = std::abs(to_packed_angle(std::round(angle * 3600e4) / 3600e4));
  return fmt::format("{}{:02.0f}:{:02.0f}:{:07.4f}", angle < 0 ? "-" : plus,
                     std::floor(packed / 1e4), std::floor(std::fmod(packed, 1e4) / 100),
                     std::fmod(packed, 100));
}

std::optional<SkyPosition> sky_position(const Value::Map& keys) {
  if (!find(keys, "raj").is_number() || !find(keys, "dej").is_number()) return std::nullopt;
  const SkyPosition given{find(keys, "raj").as_number(), find(keys, "dej").as_number()};
  const Value& units = find(keys, "raj_units");
  const bool packed = units.is_text() ? units.as_text() == "hhmmss"
                                      : given.hours > 24 || std::abs(given.degrees) > 90;
  return packed ? SkyPosition{from_packed_angle(given.hours), from_packed_angle(given.degrees)}
                : given;
}

std::string beam_name(const SkyPosition& position) {
  return fmt::format("RA {:.7f} Dec {:.7f}", 15 * position.hours, position.degrees);
}

std::optional<SkyPosition> position_of_beam(std::string_view name) {
  const std::size_t middle = name.find(" Dec ");
  if (!name.starts_with("RA") || middle == std::string_view::npos) return std::nullopt;
  const auto ra = parse_number(name.substr(2, middle - 2));
  const auto dec = parse_number(name.substr(middle + 4));
  return ra && dec ? std::optional(SkyPosition{*ra / 15, *dec}) : std::nullopt;
}

}  // namespace bifrost::detail
