#pragma once

#include <bifrost/core/jit/numbers.cuh>

// The complex and vector types of `map`. Arithmetic on complex integers is done in floating point.

#ifdef __CUDACC_RTC__
#define BIFROST_ONE_ACCESS(T) alignas(2 * sizeof(T))
#else
#define BIFROST_ONE_ACCESS(T)
#endif

struct FourBit;
template <>
struct bifrost::detail::jit::Traits<FourBit> {
  using Real = float;
};

template <class T>
struct Complex;

template <>
struct Complex<FourBit> {
  /// The real part is in the high nibble.
  signed char real_imag;

  __device__ constexpr Complex(int re = 0, int im = 0) : real_imag(re * 16 | (im & 15)) {}
  template <class T>
  __device__ __forceinline__ Complex(const Complex<T>& z) : Complex(z.real, z.imag) {}
  __device__ __forceinline__ Complex& assign(int re, int im) { return *this = {re, im}; }

  // clang-format off
  template <class T = float> __device__ Complex<T> conj() const { return Complex<T>(*this).conj(); }
  template <class T = float> __device__ T mag2() const { return Complex<T>(*this).mag2(); }
  template <class T = float> __device__ T mag() const { return Complex<T>(*this).mag(); }
  template <class T = float> __device__ T abs() const { return mag<T>(); }
  template <class T = float> __device__ T phase() const { return Complex<T>(*this).phase(); }
  // clang-format on
};

template <class T>
struct BIFROST_ONE_ACCESS(T) Complex {
  using real_type = T;
  using value_type = T;
  using Real = bifrost::detail::jit::Real<T>;

  // clang-format off
  union { T real; T x; };
  union { T imag; T y; };
  // clang-format on

  __device__ __forceinline__ constexpr Complex() : real(0), imag(0) {}
  template <class A, class B = T, class = bifrost::detail::jit::Common<A, B>>
  __device__ __forceinline__ constexpr Complex(A re, B im = 0) : real(re), imag(im) {}
  template <class U>
  __device__ __forceinline__ Complex(const Complex<U>& z) : real(z.real), imag(z.imag) {}
  __device__ __forceinline__ Complex(const Complex<FourBit>& z)
      : real(z.real_imag >> 4), imag(((z.real_imag & 15) ^ 8) - 8) {}

  __device__ __forceinline__ Complex<Real> conj() const { return {real, -static_cast<Real>(imag)}; }
  __device__ __forceinline__ Real mag2() const {
    return static_cast<Real>(real) * real + static_cast<Real>(imag) * imag;
  }
  __device__ __forceinline__ Real mag() const { return sqrt(mag2()); }
  __device__ __forceinline__ Real abs() const {
    return hypot(static_cast<Real>(real), static_cast<Real>(imag));
  }
  __device__ __forceinline__ Real phase() const {
    return atan2(static_cast<Real>(imag), static_cast<Real>(real));
  }

  __device__ __forceinline__ Complex& assign(T re, T im) {
    real = re;
    imag = im;
    return *this;
  }
  /// These add a product to it, and subtract one.
  template <class A, class B>
  __device__ __forceinline__ Complex& mad(const A& a, const B& b) {
    return *this = *this + a * b;
  }
  template <class A, class B>
  __device__ __forceinline__ Complex& msub(const A& a, const B& b) {
    return *this = *this - a * b;
  }
};

typedef Complex<float> Complex32;
typedef Complex<double> Complex64;

namespace bifrost::detail::jit {

/// For a complex number of `A` and a real number of `B`.
template <class A, class B>
using Result = Complex<Common<Real<A>, B>>;

template <class T>
using Floating = Complex<Real<T>>;

/// Scaled first, so that the square of the magnitude neither overflows nor vanishes.
template <class T>
__device__ __forceinline__ Complex<T> reciprocal(const Complex<T>& z) {
  const T scale = 1 / (fabs(z.real) + fabs(z.imag));
  const Complex<T> unit(z.real * scale, z.imag * scale);
  const T factor = scale / unit.mag2();
  return {unit.real * factor, -unit.imag * factor};
}

}  // namespace bifrost::detail::jit

// Defines an operator for each mix of operands, with the complex ones as `z` and `w`, and the real
// one as `s`, all of one floating type.
#define BIFROST_OPERATOR(op, both, real_right, real_left)                                        \
  template <class A, class B,                                                                    \
            class C = bifrost::detail::jit::Result<A, bifrost::detail::jit::Real<B>>>            \
  __device__ __forceinline__ auto operator op(const Complex<A>& left, const Complex<B>& right) { \
    const C z = left, w = right;                                                                 \
    return both;                                                                                 \
  }                                                                                              \
  template <class A, class B, class C = bifrost::detail::jit::Result<A, B>>                      \
  __device__ __forceinline__ auto operator op(const Complex<A>& left, B right) {                 \
    const C z = left;                                                                            \
    const typename C::Real s = right;                                                            \
    return real_right;                                                                           \
  }                                                                                              \
  template <class A, class B, class C = bifrost::detail::jit::Result<B, A>>                      \
  __device__ __forceinline__ auto operator op(A left, const Complex<B>& right) {                 \
    const typename C::Real s = left;                                                             \
    const C w = right;                                                                           \
    return real_left;                                                                            \
  }
#define BIFROST_ARITHMETIC(op, both, real_right, real_left)                                  \
  BIFROST_OPERATOR(op, both, real_right, real_left)                                          \
  template <class A, class B>                                                                \
  __device__ __forceinline__ Complex<A>& operator op##=(Complex<A>& left, const B & right) { \
    return left = left op right;                                                             \
  }

BIFROST_ARITHMETIC(+, C(z.real + w.real, z.imag + w.imag), C(z.real + s, z.imag),
                   C(s + w.real, w.imag))
BIFROST_ARITHMETIC(-, C(z.real - w.real, z.imag - w.imag), C(z.real - s, z.imag),
                   C(s - w.real, -w.imag))
// clang-format off
BIFROST_ARITHMETIC(*, C(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real),
                   C(z.real * s, z.imag * s), C(s * w.real, s * w.imag))
BIFROST_ARITHMETIC(/, z * bifrost::detail::jit::reciprocal(w), C(z.real / s, z.imag / s),
                   s * bifrost::detail::jit::reciprocal(w))
// clang-format on
BIFROST_OPERATOR(==, z.real == w.real && z.imag == w.imag, z.real == s && z.imag == 0,
                 s == w.real && w.imag == 0)
BIFROST_OPERATOR(!=, !(z == w), !(z == s), !(s == w))

#define BIFROST_OF_COMPLEX(name, ...)                                \
  template <class T, class C = bifrost::detail::jit::Floating<T>>    \
  __device__ __forceinline__ auto name(const Complex<T>& argument) { \
    const C z = argument;                                            \
    return __VA_ARGS__;                                              \
  }

BIFROST_OF_COMPLEX(operator+, z)
BIFROST_OF_COMPLEX(operator-, C(-z.real, -z.imag))
BIFROST_OF_COMPLEX(conj, z.conj())
BIFROST_OF_COMPLEX(abs, z.abs())
BIFROST_OF_COMPLEX(norm, z.mag2())
BIFROST_OF_COMPLEX(arg, z.phase())
BIFROST_OF_COMPLEX(exp, exp(z.real) * C(cos(z.imag), sin(z.imag)))
BIFROST_OF_COMPLEX(log, C(log(z.abs()), z.phase()))
BIFROST_OF_COMPLEX(sqrt, sqrt(z.abs()) * C(cos(z.phase() / 2), sin(z.phase() / 2)))

template <class A, class B, class C = bifrost::detail::jit::Result<A, B>>
__device__ __forceinline__ C pow(const Complex<A>& base, B exponent) {
  const C z = base;
  const auto angle = z.phase() * exponent;
  return pow(z.abs(), static_cast<typename C::Real>(exponent)) * C(cos(angle), sin(angle));
}

// These versions of NVRTC declare a power with an int exponent, but cannot link it.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4
#define pow(base, ...) pow(base, (__VA_ARGS__) + 0LL)
#endif

/// The entries of an array's last axis, as one element.
template <class T, int n>
struct Vector {
  using value_type = T;
  T _values[n];

  __device__ __forceinline__ Vector() : _values{} {}
  template <class... Values>
  __device__ __forceinline__ Vector(const Values&... values) : _values{static_cast<T>(values)...} {
    static_assert(sizeof...(values) == n, "a vector needs one value for each of its entries");
  }
  template <class U>
  __device__ __forceinline__ Vector(const Vector<U, n>& other) {
    for (int k = 0; k < n; ++k) _values[k] = other[k];
  }

  __device__ __forceinline__ T& operator[](int k) { return _values[k]; }
  __device__ __forceinline__ const T& operator[](int k) const { return _values[k]; }
};
