#pragma once

// What `map` adds to CUDA's mathematics, on both devices: the usual constants and type names, and
// arguments that are integers or of mixed types.

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned uint;
typedef unsigned long long uint64_t;

#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_E 2.7182818284590452354
#define M_SQRT2 1.41421356237309504880
#define M_LN2 0.69314718055994530942
#define FLT_MAX 0x1.fffffep127F
#define FLT_MIN 0x1p-126F
#define FLT_EPSILON 0x1p-23F
#define INT_MAX 2147483647
#define INFINITY __uint_as_float(0x7F800000)
#define NAN __uint_as_float(0x7FC00000)

namespace bifrost::detail::jit {

template <class T>
struct Traits {};

/// `Real` is the floating type that holds the values.
template <class T, class Floating>
struct IntegerTraits {
  using Integer = T;
  using Number = T;
  using Real = Floating;
};

// clang-format off
template <> struct Traits<bool> : IntegerTraits<bool, float> {};
template <> struct Traits<char> : IntegerTraits<char, float> {};
template <> struct Traits<signed char> : IntegerTraits<signed char, float> {};
template <> struct Traits<unsigned char> : IntegerTraits<unsigned char, float> {};
template <> struct Traits<short> : IntegerTraits<short, float> {};
template <> struct Traits<unsigned short> : IntegerTraits<unsigned short, float> {};
template <> struct Traits<int> : IntegerTraits<int, double> {};
template <> struct Traits<unsigned> : IntegerTraits<unsigned, double> {};
template <> struct Traits<long> : IntegerTraits<long, double> {};
template <> struct Traits<unsigned long> : IntegerTraits<unsigned long, double> {};
template <> struct Traits<long long> : IntegerTraits<long long, double> {};
template <> struct Traits<unsigned long long> : IntegerTraits<unsigned long long, double> {};
template <> struct Traits<float> { using Number = float; using Real = float; };
template <> struct Traits<double> { using Number = double; using Real = double; };
// clang-format on

// Each of these exists only for the types that its name says.
template <class T>
using Integer = typename Traits<T>::Integer;
template <class T>
using Number = typename Traits<T>::Number;

template <class T>
using Real = typename Traits<T>::Real;
template <class A, class B>
using Common = decltype(Number<A>() + Number<B>());

}  // namespace bifrost::detail::jit

#define BIFROST_OF_INTEGER(name)                               \
  template <class T, class = bifrost::detail::jit::Integer<T>> \
  __device__ __forceinline__ auto name(T x) {                  \
    return name(static_cast<double>(x));                       \
  }
#define BIFROST_OF_MIXED(name, Type)                                        \
  template <class A, class B, class C = bifrost::detail::jit::Common<A, B>> \
  __device__ __forceinline__ auto name(A x, B y) -> Type {                  \
    return name(static_cast<Type>(x), static_cast<Type>(y));                \
  }
#define BIFROST_OF_REALS(name) BIFROST_OF_MIXED(name, bifrost::detail::jit::Real<C>)

// clang-format off
BIFROST_OF_INTEGER(sin) BIFROST_OF_INTEGER(cos) BIFROST_OF_INTEGER(tan) BIFROST_OF_INTEGER(asin)
BIFROST_OF_INTEGER(acos) BIFROST_OF_INTEGER(atan) BIFROST_OF_INTEGER(sinh) BIFROST_OF_INTEGER(cosh)
BIFROST_OF_INTEGER(tanh) BIFROST_OF_INTEGER(asinh) BIFROST_OF_INTEGER(acosh) BIFROST_OF_INTEGER(exp)
BIFROST_OF_INTEGER(exp2) BIFROST_OF_INTEGER(exp10) BIFROST_OF_INTEGER(expm1) BIFROST_OF_INTEGER(log)
BIFROST_OF_INTEGER(log2) BIFROST_OF_INTEGER(log10) BIFROST_OF_INTEGER(log1p) BIFROST_OF_INTEGER(erf)
BIFROST_OF_INTEGER(sqrt) BIFROST_OF_INTEGER(rsqrt) BIFROST_OF_INTEGER(cbrt) BIFROST_OF_INTEGER(fabs)
BIFROST_OF_INTEGER(floor) BIFROST_OF_INTEGER(ceil) BIFROST_OF_INTEGER(trunc) BIFROST_OF_INTEGER(rint)
BIFROST_OF_INTEGER(round) BIFROST_OF_INTEGER(tgamma) BIFROST_OF_INTEGER(lgamma)
BIFROST_OF_INTEGER(sinpi) BIFROST_OF_INTEGER(cospi) BIFROST_OF_INTEGER(isnan)
BIFROST_OF_INTEGER(isinf) BIFROST_OF_INTEGER(isfinite)
BIFROST_OF_REALS(pow) BIFROST_OF_REALS(atan2) BIFROST_OF_REALS(hypot) BIFROST_OF_REALS(fmod)
BIFROST_OF_REALS(remainder) BIFROST_OF_REALS(copysign) BIFROST_OF_REALS(fmin) BIFROST_OF_REALS(fmax)
BIFROST_OF_MIXED(min, C) BIFROST_OF_MIXED(max, C)

__device__ __forceinline__ unsigned abs(unsigned x) { return x; }
__device__ __forceinline__ unsigned long long abs(unsigned long long x) { return x; }
// clang-format on
