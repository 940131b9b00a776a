#pragma once

#include <bifrost/core/host/fail.hpp>
#include <cstdint>

namespace bifrost::detail {

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Leaves headroom, so that sums of a few results cannot overflow either.
inline std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > (std::int64_t{1} << 60)) {
    fail("a size of {} x {} is too large", a, b);
  }
  return product;
}

}  // namespace bifrost::detail
