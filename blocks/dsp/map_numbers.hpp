#pragma once

#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/core/ops/map/map.hpp>

// The numbers among a map's constants, as parameters. A pair of numbers is a complex one.
namespace bifrost {

template <>
struct ParameterType<MapValues> {
  static std::string name() { return "numbers by name"; }
  /// With the types that the original Bifrost gives the numbers of Python.
  static MapValues read(const Value& value);
  /// Without the arrays.
  static Value show(const MapValues& constants);
};

namespace detail {

/// Gives some of the numbers new values, of the types that they have. If it throws, none changes.
void change_numbers(MapValues& constants, const Value::Map& changes);

}  // namespace detail
}  // namespace bifrost
