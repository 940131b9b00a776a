#pragma once

#include <bifrost/core/jit/numbers.cuh>

// The special functions of `map`. They work in double precision, and give a float for a float.
// They are templates, so that a user's own function of such a name is preferred.

namespace bifrost::detail::jit {

template <class T>
struct SpecialResult {
  using Type = double;
};
template <>
struct SpecialResult<float> {
  using Type = float;
};

__device__ inline double log_of_normal_cdf(double x) {
  constexpr double root_half = 0.70710678118654752440;
  constexpr double log_root_two_pi = 0.91893853320467274178;
  if (x > -1) return ::log1p(-0.5 * ::erfc(x * root_half));
  if (x > -20) return ::log(0.5 * ::erfc(-x * root_half));
  // erfc would soon underflow. Here the tenth term of the asymptotic series is below 1e-17.
  double series = 0;
  for (int k = 10; k > 0; --k) series = (1 - 2 * k) / x / x * (1 + series);
  return -0.5 * x * x - ::log(-x) - log_root_two_pi + ::log1p(series);
}

// Abramowitz and Stegun 5.1.12, for 0 < x <= 1.
__device__ inline double exponential_integral_by_series(int n, double x) {
  double digamma = -0.57721566490153286061;
  for (int k = 1; k < n; ++k) digamma += 1.0 / k;
  double sum = 0;
  double power = 1;
  for (int k = 0; k < 22; power *= -x / ++k)
    sum += k == n - 1 ? power * (digamma - ::log(x)) : power / (n - 1 - k);
  return sum;
}

// The even part of their 5.1.22, from the inside out, which does not gather rounding errors.
__device__ inline double exponential_integral_by_fraction(double n, double x) {
  const int nterm = n > 200 || x > 20 ? 16 : n >= 20 || x > 3 ? 64 : 128;
  double tail = 0;
  for (int k = nterm; k > 0; --k) tail = k * ((n - 1 + k) / (x + n + 2 * k - tail));
  return ::exp(-x) / (x + n - tail);
}

__device__ inline double exponential_integral(double order, double x) {
  const double n = ::trunc(order);
  if (!(n >= 0 && x >= 0)) return NAN;
  if (x == 0) return n < 2 ? INFINITY : 1 / (n - 1);
  if (n == 0) return ::exp(-x) / x;
  if (x > 750 || n > 1e300) return 0;
  return x <= 1 && n < 20 ? exponential_integral_by_series(static_cast<int>(n), x)
                          : exponential_integral_by_fraction(n, x);
}

}  // namespace bifrost::detail::jit

template <class T, class = bifrost::detail::jit::Number<T>>
__device__ auto log_ndtr(T x) -> typename bifrost::detail::jit::SpecialResult<T>::Type {
  return bifrost::detail::jit::log_of_normal_cdf(x);
}

template <class N, class T, class = bifrost::detail::jit::Common<N, T>>
__device__ auto expn(N n, T x) -> typename bifrost::detail::jit::SpecialResult<T>::Type {
  return bifrost::detail::jit::exponential_integral(n, x);
}
