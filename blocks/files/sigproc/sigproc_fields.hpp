// What SIGPROC's fields mean for a stream. FBH5 has the same ones.
#pragma once

#include <bifrost/core/header/header.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::sigproc {

class Fields {
 public:
  explicit Fields(const Value::Map& fields) : fields_(fields) {}

  std::optional<Index> integer(std::string_view key) const {
    const Value& value = find(fields_, key);
    return value.is_null() ? std::nullopt : std::optional(value.as_integer());
  }

  Index count(std::string_view key, std::optional<Index> fallback) const {
    const std::optional<Index> value = integer(key) ? integer(key) : fallback;
    if (!value) fail("the header has no {}", key);
    if (*value < 1) fail("the header's {} is {}, but must be at least 1", key, *value);
    return *value;
  }

  std::optional<Rational> real(std::string_view key) const {
    const Value& value = find(fields_, key);
    if (value.is_null()) return std::nullopt;
    return concerning(fmt::format("the header's {}", key),
                      [&] { return Rational(value.as_number()); });
  }

  /// The start, if it is stated, and the step, which `sample_rate` may have to give.
  std::pair<std::optional<Rational>, Rational> times(std::optional<double> sample_rate) const;

 private:
  const Value::Map& fields_;
};

Axis frequency_axis(const Value::Map& map, Index nchan);
Value::Map standard_keys(const Value::Map& map);

/// The other way: all but the type of the data, for a header with the axes time, pol and freq.
Value::Map fields_of(const Header& header, std::string_view format);

}  // namespace bifrost::detail::sigproc
