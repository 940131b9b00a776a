#pragma once

#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/header/value.hpp>

// Gaps on their way to another process.
namespace bifrost::detail {

Value gaps_to_value(std::span<const Gap> gaps);
std::vector<Gap> gaps_from_value(const Value& value);

}  // namespace bifrost::detail
