#pragma once

// What CUDA gives device code unasked, for the CPU. It includes no standard header, which would
// cost more than the rest of a compilation. BIFROST_LIBMVEC is the minor version of glibc if its
// vector mathematics can be used.

#define __device__
#define __host__
#define __global__
#define __constant__ const
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define NULL __null

typedef __SIZE_TYPE__ size_t;
extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;

#define BIFROST_PLAIN __attribute__((const))
#if BIFROST_LIBMVEC >= 22
#define BIFROST_SINCE_22 __attribute__((simd("notinbranch"), const))
#else
#define BIFROST_SINCE_22 BIFROST_PLAIN
#endif
#if BIFROST_LIBMVEC >= 35
#define BIFROST_SINCE_35 BIFROST_SINCE_22
#else
#define BIFROST_SINCE_35 BIFROST_PLAIN
#endif

#define BIFROST_UNARY(name, kind)                \
  extern "C" kind float name##f(float) noexcept; \
  extern "C" kind double name(double) noexcept;  \
  __forceinline__ float name(float x) { return name##f(x); }
#define BIFROST_BINARY(name, kind)                      \
  extern "C" kind float name##f(float, float) noexcept; \
  extern "C" kind double name(double, double) noexcept; \
  __forceinline__ float name(float x, float y) { return name##f(x, y); }
#define BIFROST_OTHER(Single, Double, name, singles, doubles, ...) \
  extern "C" Single name##f singles noexcept;                      \
  extern "C" Double name doubles noexcept;                         \
  __forceinline__ Single name singles { return name##f(__VA_ARGS__); }

// The formatter takes the lists of macros from here on for one statement.
// clang-format off
BIFROST_UNARY(sin, BIFROST_SINCE_22) BIFROST_UNARY(cos, BIFROST_SINCE_22)
BIFROST_UNARY(exp, BIFROST_SINCE_22) BIFROST_UNARY(log, BIFROST_SINCE_22)
BIFROST_UNARY(tan, BIFROST_SINCE_35) BIFROST_UNARY(asin, BIFROST_SINCE_35)
BIFROST_UNARY(acos, BIFROST_SINCE_35) BIFROST_UNARY(atan, BIFROST_SINCE_35)
BIFROST_UNARY(sinh, BIFROST_SINCE_35) BIFROST_UNARY(cosh, BIFROST_SINCE_35)
BIFROST_UNARY(tanh, BIFROST_SINCE_35) BIFROST_UNARY(asinh, BIFROST_SINCE_35)
BIFROST_UNARY(acosh, BIFROST_SINCE_35) BIFROST_UNARY(atanh, BIFROST_SINCE_35)
BIFROST_UNARY(exp2, BIFROST_SINCE_35) BIFROST_UNARY(exp10, BIFROST_SINCE_35)
BIFROST_UNARY(expm1, BIFROST_SINCE_35) BIFROST_UNARY(log2, BIFROST_SINCE_35)
BIFROST_UNARY(log10, BIFROST_SINCE_35) BIFROST_UNARY(log1p, BIFROST_SINCE_35)
BIFROST_UNARY(cbrt, BIFROST_SINCE_35) BIFROST_UNARY(erf, BIFROST_SINCE_35)
BIFROST_UNARY(erfc, BIFROST_SINCE_35) BIFROST_UNARY(sqrt, BIFROST_PLAIN)
BIFROST_UNARY(fabs, BIFROST_PLAIN) BIFROST_UNARY(floor, BIFROST_PLAIN)
BIFROST_UNARY(ceil, BIFROST_PLAIN) BIFROST_UNARY(trunc, BIFROST_PLAIN)
BIFROST_UNARY(round, BIFROST_PLAIN) BIFROST_UNARY(rint, BIFROST_PLAIN)
BIFROST_UNARY(nearbyint, BIFROST_PLAIN) BIFROST_UNARY(logb, BIFROST_PLAIN)
BIFROST_UNARY(tgamma, BIFROST_PLAIN) BIFROST_UNARY(lgamma, BIFROST_PLAIN)
BIFROST_UNARY(j0, BIFROST_PLAIN) BIFROST_UNARY(j1, BIFROST_PLAIN)
BIFROST_UNARY(y0, BIFROST_PLAIN) BIFROST_UNARY(y1, BIFROST_PLAIN)
BIFROST_BINARY(pow, BIFROST_SINCE_22) BIFROST_BINARY(atan2, BIFROST_SINCE_35)
BIFROST_BINARY(hypot, BIFROST_SINCE_35) BIFROST_BINARY(fmod, BIFROST_PLAIN)
BIFROST_BINARY(remainder, BIFROST_PLAIN) BIFROST_BINARY(copysign, BIFROST_PLAIN)
BIFROST_BINARY(fdim, BIFROST_PLAIN) BIFROST_BINARY(nextafter, BIFROST_PLAIN)
BIFROST_OTHER(float, double, fma, (float x, float y, float z), (double, double, double), x, y, z)
BIFROST_OTHER(float, double, ldexp, (float x, int n), (double, int), x, n)
BIFROST_OTHER(float, double, scalbn, (float x, int n), (double, int), x, n)
BIFROST_OTHER(float, double, frexp, (float x, int* n), (double, int*), x, n)
BIFROST_OTHER(float, double, modf, (float x, float* whole), (double, double*), x, whole)
BIFROST_OTHER(float, double, jn, (int n, float x), (int, double), n, x)
BIFROST_OTHER(float, double, yn, (int n, float x), (int, double), n, x)
BIFROST_OTHER(int, int, ilogb, (float x), (double), x)
BIFROST_OTHER(long, long, lrint, (float x), (double), x)
BIFROST_OTHER(long, long, lround, (float x), (double), x)
BIFROST_OTHER(long long, long long, llrint, (float x), (double), x)
BIFROST_OTHER(long long, long long, llround, (float x), (double), x)

// What the C library lacks, or has only in a form that does not vectorise.
#define BIFROST_COMPOSED(T, f)                                                                   \
  static __forceinline__ T fmin##f(T x, T y) { return x < y || y != y ? x : y; }                 \
  static __forceinline__ T fmax##f(T x, T y) { return x > y || y != y ? x : y; }                 \
  static __forceinline__ T rsqrt##f(T x) { return 1 / sqrt(x); }                                 \
  static __forceinline__ T rcbrt##f(T x) { return 1 / cbrt(x); }                                 \
  static __forceinline__ T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                       \
  static __forceinline__ T normcdf##f(T x) { return erfc(x * T(-0.7071067811865476)) / 2; }      \
  static __forceinline__ void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }           \
  static __forceinline__ void sincospi##f(T x, T* s, T* c) {                                     \
    const T whole = rint(x);                                                                     \
    const T turn = T(3.141592653589793) * (whole == 2 * rint(whole / 2) ? 1 : -1);               \
    *s = sin(turn * (x - whole)), *c = sin(turn * (T(0.5) - fabs(x - whole)));                   \
  }                                                                                              \
  static __forceinline__ T sinpi##f(T x, T s = 0, T c = 0) { return sincospi##f(x, &s, &c), s; } \
  static __forceinline__ T cospi##f(T x, T s = 0, T c = 0) { return sincospi##f(x, &s, &c), c; }
BIFROST_COMPOSED(float, f)
BIFROST_COMPOSED(float, )
BIFROST_COMPOSED(double, )

#define BIFROST_FLOATING(T)                                           \
  __forceinline__ T min(T x, T y) { return fmin(x, y); }              \
  __forceinline__ T max(T x, T y) { return fmax(x, y); }              \
  __forceinline__ T abs(T x) { return fabs(x); }                      \
  __forceinline__ int isnan(T x) { return x != x; }                   \
  __forceinline__ int isinf(T x) { return __builtin_isinf(x); }       \
  __forceinline__ int isfinite(T x) { return __builtin_isfinite(x); } \
  __forceinline__ int signbit(T x) { return __builtin_signbit(x) != 0; }
BIFROST_FLOATING(float)
BIFROST_FLOATING(double)

#define BIFROST_INTEGER(T)                                                             \
  __forceinline__ T min(T x, T y) { return x < y ? x : y; }                            \
  __forceinline__ T max(T x, T y) { return x > y ? x : y; }                            \
  __forceinline__ unsigned T min(unsigned T x, unsigned T y) { return x < y ? x : y; } \
  __forceinline__ unsigned T max(unsigned T x, unsigned T y) { return x > y ? x : y; } \
  __forceinline__ T abs(T x) { return x < 0 ? -x : x; }
BIFROST_INTEGER(int)
BIFROST_INTEGER(long)
BIFROST_INTEGER(long long)

#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __float_as_int(x) __builtin_bit_cast(int, static_cast<float>(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, static_cast<float>(x))
#define __int_as_float(x) __builtin_bit_cast(float, static_cast<int>(x))
#define __uint_as_float(x) __builtin_bit_cast(float, static_cast<unsigned>(x))
#define __ldg(pointer) (*(pointer))
__forceinline__ float __fdividef(float x, float y) { return x / y; }
__forceinline__ float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__forceinline__ int __float2int_rn(float x) { return static_cast<int>(rintf(x)); }
__forceinline__ int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
__forceinline__ unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}

#define BIFROST_ATOMIC(name, T, result)                                               \
  inline T name(T* place, T value) {                                                  \
    T before, after;                                                                  \
    __atomic_load(place, &before, __ATOMIC_RELAXED);                                  \
    do after = result;                                                                \
    while (!__atomic_compare_exchange(place, &before, &after, true, __ATOMIC_RELAXED, \
                                      __ATOMIC_RELAXED));                             \
    return before;                                                                    \
  }
#define BIFROST_ATOMICS(T)                         \
  BIFROST_ATOMIC(atomicAdd, T, before + value)     \
  BIFROST_ATOMIC(atomicAnd, T, before& value)      \
  BIFROST_ATOMIC(atomicOr, T, before | value)      \
  BIFROST_ATOMIC(atomicMin, T, min(before, value)) \
  BIFROST_ATOMIC(atomicMax, T, max(before, value))
BIFROST_ATOMICS(int)
BIFROST_ATOMICS(unsigned)
BIFROST_ATOMICS(unsigned long long)
BIFROST_ATOMIC(atomicAdd, float, before + value)
BIFROST_ATOMIC(atomicAdd, double, before + value)

#define BIFROST_TUPLES(name, T)                                                    \
  struct name##2 { T x, y; };                                                      \
  struct name##3 { T x, y, z; };                                                   \
  struct name##4 { T x, y, z, w; };                                                \
  __forceinline__ name##2 make_##name##2(T x, T y) { return {x, y}; }              \
  __forceinline__ name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }      \
  __forceinline__ name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
BIFROST_TUPLES(char, signed char) BIFROST_TUPLES(uchar, unsigned char)
BIFROST_TUPLES(short, short) BIFROST_TUPLES(int, int) BIFROST_TUPLES(uint, unsigned)
BIFROST_TUPLES(float, float) BIFROST_TUPLES(double, double)
