#pragma once

#include <bifrost/core/array/nest.cuh>

// Loading and storing every data type.

namespace bifrost::detail::gpu {

template <bool first, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool first, class A, class B>
using Either = typename Choice<first, A, B>::Type;

template <int nbit, class T8, class T16, class T32, class T64>
using BySize = Either<nbit <= 8, T8, Either<nbit == 16, T16, Either<nbit == 32, T32, T64>>>;

/// A data type, from the number that `kernel_type` gives it.
template <int code>
struct Type {
  static constexpr int nbit = code / 100;
  static constexpr int ncomponent = code / 10 % 10;
  static constexpr bool is_signed = code % 10 == 0;
  static constexpr bool is_floating = code % 10 == 2;
  static constexpr bool is_half = is_floating && nbit == 16;

  using Signed = BySize<nbit, signed char, short, int, long long>;
  using Unsigned = BySize<nbit, unsigned char, unsigned short, unsigned, unsigned long long>;
  /// A component in a register, and in memory.
  using Value =
      Either<is_floating, Either<nbit == 64, double, float>, Either<is_signed, Signed, Unsigned>>;
  using Stored = Either < is_half || nbit<8, Unsigned, Value>;
};

__device__ __forceinline__ float from_half(unsigned bits) {
  // Multiplying corrects the exponent's bias, and normalises subnormal numbers.
  const unsigned size = (bits & 0x7FFF) << 13;
  const float value =
      size >= 0x0F800000 ? __uint_as_float(size | 0x7F800000) : __uint_as_float(size) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -value : value;
}

/// Rounds once, half to even.
template <class Real>
__device__ __forceinline__ unsigned short to_half(Real value) {
  const int sign = signbit(value) ? 0x8000 : 0;
  const Real size = fabs(value);
  if (!(size < 65520)) return sign | (size != size ? 0x7E00 : 0x7C00);
  const int exponent = size < Real(0x1p-14) ? -14 : ilogb(size);
  return sign | (((exponent + 14) << 10) + static_cast<int>(rint(scalbn(size, 10 - exponent))));
}

/// The components of `n` consecutive elements, which must be aligned to their size.
template <class T, int n, bool low_bits_first = false, class Value>
__device__ __forceinline__ void load(const char* data, Offset element,
                                     Value (&values)[n * T::ncomponent]) {
  constexpr int count = n * T::ncomponent;
  if constexpr (T::nbit >= 8) {
    using Stored = typename T::Stored;
    const auto pack = *reinterpret_cast<const Pack<Stored, count>*>(
        reinterpret_cast<const Stored*>(data) + element * T::ncomponent);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if constexpr (T::is_half) {
        values[i] = from_half(pack.values[i]);
      } else {
        values[i] = static_cast<Value>(pack.values[i]);
      }
    }
  } else {
    constexpr int nbit = count * T::nbit;
    const Offset bit = element * (T::ncomponent * T::nbit);
    const auto pack =
        *reinterpret_cast<const Pack<unsigned char, (nbit + 7) / 8>*>(data + (bit >> 3));
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int place = i * T::nbit % 8 + (nbit < 8 ? static_cast<int>(bit & 7) : 0);
      const int shift = low_bits_first ? place : 8 - T::nbit - place;
      const int field = (pack.values[i * T::nbit / 8] >> shift) & ((1 << T::nbit) - 1);
      constexpr int sign = T::is_signed ? 1 << (T::nbit - 1) : 0;
      values[i] = static_cast<Value>((field ^ sign) - sign);
    }
  }
}

/// Changes part of a byte, whose other bits other threads may be changing.
__device__ __forceinline__ void store_bits(char* data, Offset bit, int nbit, unsigned field) {
  const auto address = reinterpret_cast<unsigned long long>(data + (bit >> 3));
  auto* word = reinterpret_cast<unsigned*>(address & ~3ULL);
  const int shift = static_cast<int>((address & 3) * 8 + 8 - nbit - (bit & 7));
  atomicAnd(word, ~(((1U << nbit) - 1) << shift));
  atomicOr(word, field << shift);
}

/// Integers must already fit the type.
template <class T, int n, class Value>
__device__ __forceinline__ void store(char* data, Offset element,
                                      const Value (&values)[n * T::ncomponent]) {
  constexpr int count = n * T::ncomponent;
  if constexpr (T::nbit >= 8) {
    using Stored = typename T::Stored;
    Pack<Stored, count> pack;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if constexpr (T::is_half) {
        pack.values[i] = to_half(values[i]);
      } else {
        pack.values[i] = static_cast<Stored>(values[i]);
      }
    }
    *reinterpret_cast<Pack<Stored, count>*>(reinterpret_cast<Stored*>(data) +
                                            element * T::ncomponent) = pack;
  } else {
    constexpr int nbit = count * T::nbit;
    const Offset bit = element * (T::ncomponent * T::nbit);
    Pack<unsigned char, (nbit + 7) / 8> pack{};
#pragma unroll
    for (int i = 0; i < count; ++i) {
      unsigned char& byte = pack.values[i * T::nbit / 8];
      byte = (byte << T::nbit) | (values[i] & ((1 << T::nbit) - 1));
    }
    if constexpr (nbit < 8) {
      store_bits(data, bit, nbit, pack.values[0]);
    } else {
      *reinterpret_cast<decltype(pack)*>(data + (bit >> 3)) = pack;
    }
  }
}

}  // namespace bifrost::detail::gpu
