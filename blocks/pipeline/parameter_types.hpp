#pragma once

#include <bifrost/core/array/space.hpp>
#include <bifrost/core/header/header.hpp>

namespace bifrost {

/// How a C++ type is named, read and shown as a block's parameter. Specialise it for a new type.
template <class T>
struct ParameterType;

namespace detail {
int read_int(const Value& value);
float read_float(const Value& value);
}  // namespace detail

#define BIFROST_PARAMETER_TYPE(Type, type_name, from_value, to_value) \
  template <>                                                         \
  struct ParameterType<Type> {                                        \
    static std::string name() { return type_name; }                   \
    static Type read(const Value& value) { return from_value; }       \
    static Value show(const Type& typed) { return to_value; }         \
  }
BIFROST_PARAMETER_TYPE(bool, "bool", value.as_bool(), typed);
BIFROST_PARAMETER_TYPE(Index, "integer", value.as_integer(), typed);
BIFROST_PARAMETER_TYPE(int, "integer", detail::read_int(value), typed);
BIFROST_PARAMETER_TYPE(float, "number", detail::read_float(value), static_cast<double>(typed));
BIFROST_PARAMETER_TYPE(double, "number", value.as_number(), typed);
BIFROST_PARAMETER_TYPE(std::string, "text", value.as_text(), typed);
BIFROST_PARAMETER_TYPE(DType, "dtype", value.as_text(), typed.name());
BIFROST_PARAMETER_TYPE(Space, "space", parse_space(value.as_text()), to_string(typed));
BIFROST_PARAMETER_TYPE(Value::Map, "values by name", value.as_map(), typed);
#undef BIFROST_PARAMETER_TYPE

template <>
struct ParameterType<AxisRef> {
  static std::string name() { return "axis"; }
  static AxisRef read(const Value& value);
  static Value show(const AxisRef& axis) { return axis.value(); }
};

template <>
struct ParameterType<Scale> {
  static std::string name() { return "[offset, step]"; }
  static Scale read(const Value& value);
  static Value show(const Scale& scale) {
    return Value::List{scale.offset.to_double(), scale.step.to_double()};
  }
};

template <class T>
struct ParameterType<std::optional<T>> {
  static std::string name() { return ParameterType<T>::name(); }
  static std::optional<T> read(const Value& value) {
    return value.is_null() ? std::nullopt : std::optional<T>(ParameterType<T>::read(value));
  }
  static Value show(const std::optional<T>& typed) {
    return typed ? ParameterType<T>::show(*typed) : Value();
  }
};

/// One item may stand for a list of one.
template <class T>
struct ParameterType<std::vector<T>> {
  static std::string name() { return "list of " + ParameterType<T>::name(); }
  static std::vector<T> read(const Value& value) {
    std::vector<T> items;
    if (!value.is_list()) return {ParameterType<T>::read(value)};
    for (const Value& item : value.as_list()) items.push_back(ParameterType<T>::read(item));
    return items;
  }
  static Value show(const std::vector<T>& items) {
    Value::List list;
    for (const T& item : items) list.push_back(ParameterType<T>::show(item));
    return list;
  }
};

}  // namespace bifrost
