#pragma once

#include <cstdint>

namespace bifrost::detail {

/// The leap seconds of UTC from 1972 up to that Unix time, as far as ERFA knows them.
std::int64_t leap_seconds_until(std::int64_t unix_seconds);

}  // namespace bifrost::detail
