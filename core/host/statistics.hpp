#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace bifrost::detail {

/// Reorders the values, of which there must be some.
template <class T>
T median_of(std::span<T> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 == 1 ? *middle
                                : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

template <class T>
struct Spread {
  T median;
  /// The median absolute deviation, scaled to the standard deviation of a normal distribution.
  T sigma;
};

/// Overwrites the values.
template <class T>
Spread<T> spread_of(std::span<T> values) {
  const T median = median_of(values);
  for (T& value : values) value = std::abs(value - median);
  return {median, static_cast<T>(1.4826) * median_of(values)};
}

}  // namespace bifrost::detail
