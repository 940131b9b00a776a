#pragma once

#include <bifrost/core/jit/complex.cuh>
#include <bifrost/core/jit/numpy.cuh>

// NumPy's functions of complex numbers, and its order of all numbers. The inverse functions follow
// W. Kahan, "Branch cuts for complex elementary functions" (1987), in double precision.

namespace _numpy {

using Wide = Complex<double>;

BIFROST_NUMPY(Complex<T>) highest(Complex<T>) { return {INFINITY, INFINITY}; }
BIFROST_NUMPY(Complex<T>) lowest(Complex<T>) { return {-INFINITY, -INFINITY}; }
BIFROST_NUMPY(Complex<T>) add(Complex<T> a, Complex<T> b) { return a + b; }
BIFROST_NUMPY(Complex<T>) subtract(Complex<T> a, Complex<T> b) { return a - b; }
BIFROST_NUMPY(Complex<T>) multiply(Complex<T> a, Complex<T> b) {
  return {multiply(a.real, b.real) - multiply(a.imag, b.imag),
          multiply(a.real, b.imag) + multiply(a.imag, b.real)};
}
BIFROST_NUMPY(Complex<T>) negative(Complex<T> z) { return -z; }
BIFROST_NUMPY(T) absolute(Complex<T> z) { return z.abs(); }
BIFROST_NUMPY(bool) is_nan(Complex<T> z) { return is_nan(z.real) | is_nan(z.imag); }
BIFROST_NUMPY(bool) less(Complex<T> a, Complex<T> b) {
  return !is_nan(a) & !is_nan(b) & ((a.real < b.real) | ((a.real == b.real) & (a.imag < b.imag)));
}

BIFROST_NUMPY(T) square_of_magnitude(T a) { return multiply(a, a); }
BIFROST_NUMPY(T) square_of_magnitude(Complex<T> z) { return z.mag2(); }

// A NaN wins.
BIFROST_NUMPY(T) maximum(T a, T b) { return less(a, b) | is_nan(b) ? b : a; }
BIFROST_NUMPY(T) minimum(T a, T b) { return less(b, a) | is_nan(b) ? b : a; }

// Whether `b` takes the place of `a`, given whether it is the better and whether it is the earlier.
BIFROST_NUMPY(bool) replaces(T a, T b, bool is_better, bool is_earlier) {
  const bool ties = (a == b) | (is_nan(a) & is_nan(b));
  return is_better | (is_nan(b) & !is_nan(a)) | (ties & is_earlier);
}

// Smith's method, which does not overflow on the way.
BIFROST_NUMPY(Complex<T>) divide(Complex<T> a, Complex<T> b) {
  if (b == 0) return a / T(0);
  if (::fabs(b.real) < ::fabs(b.imag)) a = {a.imag, -a.real}, b = {b.imag, -b.real};
  const T slope = b.imag / b.real;
  return Complex<T>(a.real + a.imag * slope, a.imag - a.real * slope) / (b.real + b.imag * slope);
}

BIFROST_NUMPY(Complex<T>) sign(Complex<T> z) {
  if (isinf(z.real) != isinf(z.imag))
    return isinf(z.real) ? Complex<T>(sign(z.real), 0) : Complex<T>(0, sign(z.imag));
  return z == 0 ? Complex<T>() : z / z.abs();
}

// Zero times anything, where that is a limit.
BIFROST_NUMPY(T) scaled(T factor, T large) { return factor == 0 ? factor : factor * large; }

// In two halves, since the length may overflow where neither part does.
BIFROST_NUMPY(Complex<T>) exponential(Complex<T> z) {
  const bool is_large = z.real > 80;
  const T first = ::exp(is_large ? z.real / 2 : z.real);
  const T second = is_large ? first : 1;
  return {::cos(z.imag) * first * second, scaled(scaled(::sin(z.imag), first), second)};
}

__device__ inline Wide expm1(Wide z) {
  if (z.real > 1) return exponential(z) - 1;
  const double half = ::sin(z.imag / 2);
  return {::expm1(z.real) * ::cos(z.imag) - 2 * half * half, ::exp(z.real) * ::sin(z.imag)};
}

// A power of four that brings it away from both ends of the range.
__device__ inline double moderation(Wide z) {
  const double size = ::fmax(::fabs(z.real), ::fabs(z.imag));
  return size > 1e300 ? 0x1p-4 : size < 1e-300 ? 0x1p200 : 1;
}

__device__ inline Wide log(Wide z) {
  const double scale = moderation(z);
  const double length = (z * scale).abs();
  const double larger = ::fmax(::fabs(z.real), ::fabs(z.imag));
  const double smaller = ::fmin(::fabs(z.real), ::fabs(z.imag));
  return {length > 0.7 && length < 1.5
              ? ::log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2
              : ::log(length) - ::log(scale),
          z.phase()};
}

__device__ inline Wide log1p(Wide z) {
  if (!(z.abs() < 0.5)) return log(z + 1);
  return {::log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2, (z + 1).phase()};
}

__device__ inline Wide sqrt(Wide z) {
  if (isinf(z.imag)) return {INFINITY, z.imag};
  if (z == 0) return {0, z.imag};
  const double scale = moderation(z);
  const double root = ::sqrt((::fabs(z.real) * scale + (z * scale).abs()) / 2) / ::sqrt(scale);
  const double other = ::fabs(z.imag) / (2 * root);
  return {z.real < 0 ? other : root, ::copysign(z.real < 0 ? root : other, z.imag)};
}

BIFROST_NUMPY(Complex<T>) power(Complex<T> base, Complex<T> exponent) {
  if (exponent == 0) return 1;
  if (base == 0) return exponent.real > 0 ? Complex<T>() : Complex<T>(NAN, NAN);
  if (exponent.imag != 0 || exponent.real != ::rint(exponent.real) || ::fabs(exponent.real) >= 100)
    return exponential(Wide(exponent) * log(Wide(base)));
  Wide result = 1;
  Wide square = base;
  for (int n = static_cast<int>(::fabs(exponent.real)); n != 0; n /= 2, square *= square) {
    if (n % 2 == 1) result = result == 1 ? square : result * square;
  }
  return exponent.real < 0 ? divide(Wide(1), result) : result;
}

__device__ inline Wide swapped(Wide z) { return {z.imag, z.real}; }

__device__ inline Wide sinh(Wide z) {
  if (::fabs(z.real) < 700) return {::sinh(z.real) * ::cos(z.imag), ::cosh(z.real) * ::sin(z.imag)};
  const Wide half = exponential(Wide(::fabs(z.real) - 1, z.imag)) * (M_E / 2);
  return {z.real < 0 ? -half.real : half.real, half.imag};
}

__device__ inline Wide cosh(Wide z) {
  if (::fabs(z.real) < 700) return {::cosh(z.real) * ::cos(z.imag), ::sinh(z.real) * ::sin(z.imag)};
  return sinh(z) * ::copysign(1.0, z.real);
}

__device__ inline Wide tanh(Wide z) {
  if (::fabs(z.real) > 22) {
    return {::copysign(1.0, z.real),
            4 * ::sin(z.imag) * ::cos(z.imag) * ::exp(-2 * ::fabs(z.real))};
  }
  const double tangent = ::tan(z.imag);
  const double secant_squared = 1 + tangent * tangent;
  const double sine = ::sinh(z.real);
  return Wide(secant_squared * ::cosh(z.real) * sine, tangent) / (1 + secant_squared * sine * sine);
}

__device__ inline Wide sin(Wide z) { return swapped(sinh(swapped(z))); }
__device__ inline Wide cos(Wide z) { return cosh(Wide(-z.imag, z.real)); }
__device__ inline Wide tan(Wide z) { return swapped(tanh(swapped(z))); }

// Beyond this, 1 is nothing beside z * z.
constexpr double far = 1e100;

__device__ inline Wide arccos(Wide z) {
  if (z.abs() > far) return {::fabs(z.phase()), ::copysign(log(z).real + M_LN2, -z.imag)};
  const Wide left = sqrt(1 - z), right = sqrt(1 + z);
  return {2 * ::atan2(left.real, right.real), ::asinh((right.conj() * left).imag)};
}

__device__ inline Wide arcsin(Wide z) {
  if (z.abs() > far) return {::atan2(z.real, ::fabs(z.imag)), -arccos(z).imag};
  const Wide left = sqrt(1 - z), right = sqrt(1 + z);
  return {::atan2(z.real, (left * right).real), ::asinh((left.conj() * right).imag)};
}

__device__ inline Wide arccosh(Wide z) {
  const Wide angle = arccos(z);
  return {::fabs(angle.imag), ::copysign(angle.real, z.imag)};
}

__device__ inline Wide arctanh(Wide z) {
  const double x = ::fabs(z.real), y = z.imag;
  if (z.abs() > far) return {divide(Wide(1), z).real, ::copysign(M_PI_2, y)};
  const double distance = ::hypot(1 - x, y);
  const double real = distance < 1 / far ? (M_LN2 - ::log(distance)) / 2
                                         : ::log1p(4 * x / (distance * distance)) / 4;
  return {::copysign(real, z.real), ::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

__device__ inline Wide arcsinh(Wide z) { return swapped(arcsin(swapped(z))); }
__device__ inline Wide arctan(Wide z) { return swapped(arctanh(swapped(z))); }

}  // namespace _numpy
