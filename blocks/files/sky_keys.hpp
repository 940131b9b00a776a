#pragma once

#include <bifrost/core/header/header.hpp>

// The standard keys that say where a telescope pointed.
namespace bifrost::detail {

/// From hhmmss.s or ddmmss.s to hours or degrees, and back.
double from_packed_angle(double packed);
double to_packed_angle(double angle);

/// Hours or degrees as "12:34:56.7890", after a minus sign or else `plus`.
std::string sexagesimal(double angle, const char* plus);

struct SkyPosition {
  double hours;
  double degrees;
};

/// From `raj` and `dej`, whether they are packed or decimal.
std::optional<SkyPosition> sky_position(const Value::Map& keys);

/// The name of a beam that points there, and back. On its axis, it follows the beam through slices.
std::string beam_name(const SkyPosition& position);
std::optional<SkyPosition> position_of_beam(std::string_view name);

}  // namespace bifrost::detail
