#pragma once

#include <bifrost/core/header/value.hpp>

namespace bifrost::detail {

/// `Value::from_json` without its limit on the count of values, for what our own processes tell
/// each other: a gulp may have any number of gaps.
Value from_own_json(std::string_view text);

}  // namespace bifrost::detail
