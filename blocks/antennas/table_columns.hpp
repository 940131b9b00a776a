#pragma once

#include <bifrost/blocks/antennas/earth.hpp>
#include <bifrost/blocks/files/text_table.hpp>
#include <span>

namespace bifrost::detail {

using TableRows = std::span<const TextTable::Row>;

/// What the columns of a table of antennas hold.
struct TableColumns {
  enum class Frame : std::uint8_t { local, local_or_geocentric, geodetic };
  Frame frame = Frame::local_or_geocentric;
  /// The third may be absent.
  std::array<std::optional<std::size_t>, 3> coordinates{};
  Vector3 metres{1, 1, 1};
  std::optional<std::size_t> name{};
};

/// `rows` are the table's last, which hold positions. Throws rather than guess.
TableColumns columns_of(const TextTable& table, TableRows rows, const std::string& file);

/// Throws, naming the line, if there is none.
double number_at(const TextTable::Row& row, std::size_t column);

inline bool is_geocentric(const Vector3& place) {
  return std::abs(std::sqrt(dot(place, place)) - 6.37e6) < 3e4;
}

}  // namespace bifrost::detail
