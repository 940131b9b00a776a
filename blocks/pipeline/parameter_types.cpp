#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {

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
