#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/header/value.hpp>
#include <bifrost/python/bindings/interpreter.hpp>

// Between Python's objects and the engine's values.
namespace bifrost::python {

using Dict = nb::typed<nb::dict, nb::str, nb::any>;

/// Also takes tuples, paths, NumPy's numbers and arrays, and a complex number as a pair.
Value to_value(nb::handle object);
inline Value::Map to_map(nb::handle object) { return to_value(object).as_map(); }
/// From a string, bytes or a path. Bytes that are not UTF-8 survive both ways.
std::string to_text(nb::handle object);

nb::object from_value(const Value& value);
Dict from_map(const Value::Map& map);
nb::str from_text(std::string_view text);

Shape to_shape(const std::vector<Index>& lengths);
inline std::vector<Index> from_shape(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace bifrost::python
