#pragma once

#include <bifrost/core/jit/numbers.cuh>

// Where NumPy's rules for real numbers are not those of C++. Integers wrap, and never trap.

#define BIFROST_NUMPY(Result) \
  template <class T>          \
  __device__ __forceinline__ Result

namespace _numpy {

template <class T>
constexpr bool is_integer = T(0.5) == 0;
template <class T>
constexpr bool is_signed = T(-1) < 0;

template <bool is_long>
struct Word {
  using Type = unsigned;
};
template <>
struct Word<true> {
  using Type = unsigned long long;
};
/// A type in which arithmetic on `T` wraps.
template <class T>
using Bits = typename Word<sizeof(T) == 8>::Type;

BIFROST_NUMPY(T) highest(T) {
  if constexpr (is_integer<T>)
    return ~0ULL >> (64 - 8 * sizeof(T) + is_signed<T>);
  else
    return INFINITY;
}
BIFROST_NUMPY(T) lowest(T) {
  if constexpr (is_integer<T>)
    return ~highest(T());
  else
    return -INFINITY;
}

BIFROST_NUMPY(T) add(T a, T b) {
  if constexpr (is_integer<T>)
    return Bits<T>(a) + Bits<T>(b);
  else
    return a + b;
}
BIFROST_NUMPY(T) subtract(T a, T b) {
  if constexpr (is_integer<T>)
    return Bits<T>(a) - Bits<T>(b);
  else
    return a - b;
}
BIFROST_NUMPY(T) multiply(T a, T b) {
  if constexpr (is_integer<T>) return Bits<T>(a) * Bits<T>(b);
#ifdef __CUDACC_RTC__
  // These are never fused with a sum, after which k * x - max(k * x) could be far above zero.
  else if constexpr (sizeof(T) == 4)
    return __fmul_rn(a, b);
  else
    return __dmul_rn(a, b);
#else
  else
    return a * b;
#endif
}
BIFROST_NUMPY(T) negative(T a) {
  if constexpr (is_integer<T>)
    return subtract(T(0), a);
  else
    return -a;
}
BIFROST_NUMPY(T) absolute(T a) {
  if constexpr (is_integer<T>)
    return a < 0 ? negative(a) : a;
  else
    return ::fabs(a);
}
BIFROST_NUMPY(T) sign(T a) { return a > 0 ? T(1) : a < 0 ? T(-1) : a == 0 ? T(0) : a; }
BIFROST_NUMPY(bool) is_nan(T a) { return a != a; }

BIFROST_NUMPY(bool) less(T a, T b) { return a < b; }
BIFROST_NUMPY(bool) equal(T a, T b) { return a == b; }
__device__ __forceinline__ bool less(int64_t a, uint64_t b) { return a < 0 || uint64_t(a) < b; }
__device__ __forceinline__ bool less(uint64_t a, int64_t b) { return b > 0 && a < uint64_t(b); }
__device__ __forceinline__ bool equal(int64_t a, uint64_t b) { return a >= 0 && uint64_t(a) == b; }
__device__ __forceinline__ bool equal(uint64_t a, int64_t b) { return equal(b, a); }

// With the sign of `a`.
BIFROST_NUMPY(T) truncated_remainder(T a, T b) {
  if constexpr (is_integer<T>)
    return b == 0 || (is_signed<T> && b == T(-1)) ? 0 : a % b;
  else
    return ::fmod(a, b);
}

// With the sign of `b`.
BIFROST_NUMPY(T) floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if constexpr (!is_integer<T>) {
    if (rest == 0) return ::copysign(T(0), b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

BIFROST_NUMPY(T) floor_divide(T a, T b) {
  const T rest = truncated_remainder(a, b);
  const int below = rest != 0 && (rest < 0) != (b < 0);
  if constexpr (is_integer<T>) {
    return b == 0 ? 0 : is_signed<T> && b == T(-1) ? negative(a) : a / b - below;
  } else {
    if (b == 0) return a / b;
    // It is a whole number but for rounding.
    const T quotient = (a - rest) / b - below;
    const T whole = ::floor(quotient);
    return quotient == 0 ? ::copysign(T(0), a / b) : whole + (quotient - whole > T(0.5));
  }
}

BIFROST_NUMPY(T) power(T base, T exponent) {
  if constexpr (is_integer<T>) {
    if (exponent < 0) return base == 1 || base == T(-1) ? (exponent & 1 ? base : 1) : 0;
    T result = 1;
    for (; exponent != 0; exponent >>= 1, base = multiply(base, base)) {
      if (exponent & 1) result = multiply(result, base);
    }
    return result;
  } else {
    return ::pow(base, exponent);
  }
}

BIFROST_NUMPY(T) left_shift(T a, T n) { return Bits<T>(n) < 8 * sizeof(T) ? Bits<T>(a) << n : 0; }
BIFROST_NUMPY(T) right_shift(T a, T n) { return Bits<T>(n) < 8 * sizeof(T) ? a >> n : -(a < 0); }
BIFROST_NUMPY(Bits<T>) magnitude(T a) { return a < 0 ? -Bits<T>(a) : Bits<T>(a); }

BIFROST_NUMPY(Bits<T>) common_divisor(T a, T b) {
  Bits<T> divisor = magnitude(a);
  for (Bits<T> rest = magnitude(b); rest != 0;) {
    const Bits<T> next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return divisor;
}
BIFROST_NUMPY(T) common_multiple(T a, T b) {
  return a == 0 ? 0 : magnitude(a) / common_divisor(a, b) * magnitude(b);
}

// The logarithm of a sum, to the base whose natural logarithm is `unit`.
BIFROST_NUMPY(T) log_of_sum(T a, T b, T unit) {
  const T gap = a == b ? 0 : ::fabs(a - b);
  return (a > b ? a : b) + ::log1p(unit == 1 ? ::exp(-gap) : ::exp2(-gap)) / unit;
}

BIFROST_NUMPY(T) spacing(T a) { return ::nextafter(a, T(a < 0 ? -INFINITY : INFINITY)) - a; }
BIFROST_NUMPY(T) fraction(T a) { return ::copysign(isinf(a) ? T(0) : a - ::trunc(a), a); }
BIFROST_NUMPY(T) mantissa(T a, int ignored = 0) { return ::frexp(a, &ignored); }
BIFROST_NUMPY(int) exponent_of(T a, int exponent = 0) {
  ::frexp(a, &exponent);
  return isfinite(a) ? exponent : 0;
}
BIFROST_NUMPY(T) times_power_of_two(T a, long long n) {
  return ::ldexp(a, static_cast<int>(::max(-5000LL, ::min(n, 5000LL))));
}

}  // namespace _numpy
