#pragma once

#include <bifrost/core/header/rational.hpp>
#include <optional>

namespace bifrost::detail {

/// A number as people write it. It keeps up to 18 places, where a double would lose the nanoseconds
/// of a date.
std::optional<Rational> parse_decimal(std::string_view text);

}  // namespace bifrost::detail
