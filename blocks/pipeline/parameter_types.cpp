#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cmath>
#include <utility>

namespace bifrost {

int detail::read_int(const Value& value) {
  if (!std::in_range<int>(value.as_integer())) fail("{} does not fit an int", value.to_json());
  return static_cast<int>(value.as_integer());
}

float detail::read_float(const Value& value) {
  const auto number = static_cast<float>(value.as_number());
  if (!std::isfinite(number)) fail("{} does not fit a float", value.to_json());
  return number;
}

AxisRef ParameterType<AxisRef>::read(const Value& value) {
  if (value.is_text()) return value.as_text();
  if (!value.is_integer() || std::abs(value.as_number()) > max_rank + 1) {
    detail::fail("expected the label or position of an axis, but found {}", value.to_json());
  }
  return static_cast<int>(value.as_integer());
}

Scale ParameterType<Scale>::read(const Value& value) {
  if (!value.is_list() || value.as_list().size() != 2) {
    detail::fail("expected [offset, step], but found {}", value.to_json());
  }
  return {value.as_list()[0].as_number(), value.as_list()[1].as_number()};
}

}  // namespace bifrost
