// Included once for each Highway target that has vectors.
#if defined(BIFROST_BUTTERFLIES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BIFROST_BUTTERFLIES_INL
#undef BIFROST_BUTTERFLIES_INL
#else
#define BIFROST_BUTTERFLIES_INL
#endif

#include <hwy/highway.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>
#include <bifrost/core/ops/spectrum/spectrum_kernel.hpp>
#include <numbers>

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

using Floats = hn::CappedTag<float, max_spectrum_lanes>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats floats;
inline constexpr Index lanes = hn::MaxLanes(floats);
/// The floats in one complex vector: the real parts, then the imaginary.
inline constexpr Index pitch = 2 * lanes;

template <class V>
struct ComplexOf {
  V re;
  V im;
};
using Complex = ComplexOf<Vector>;

HWY_INLINE Complex load(const float* from) {
  Complex value{hn::Load(floats, from), hn::Load(floats, from + lanes)};
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
  // Keeps the compiler from loading each part again for every use.
  asm("" : "+v"(value.re.raw), "+v"(value.im.raw));
#endif
  return value;
}
HWY_INLINE void store(Complex value, float* to) {
  hn::Store(value.re, floats, to);
  hn::Store(value.im, floats, to + lanes);
}
template <class V>
HWY_INLINE ComplexOf<V> add(ComplexOf<V> a, ComplexOf<V> b) {
  return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
}
template <class V>
HWY_INLINE ComplexOf<V> sub(ComplexOf<V> a, ComplexOf<V> b) {
  return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
}
HWY_INLINE Complex mul(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
/// a + ib and a - ib.
template <class V>
HWY_INLINE ComplexOf<V> add_i(ComplexOf<V> a, ComplexOf<V> b) {
  return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}
template <class V>
HWY_INLINE ComplexOf<V> sub_i(ComplexOf<V> a, ComplexOf<V> b) {
  return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
}

template <class V>
struct SumAndDifference {
  ComplexOf<V> sum;
  ComplexOf<V> difference;
};

template <class V>
HWY_INLINE SumAndDifference<V> butterfly(ComplexOf<V> a, ComplexOf<V> b) {
  return {add(a, b), sub(a, b)};
}

/// Of a and b times w, in six operations where the plain way takes eight.
HWY_INLINE SumAndDifference<Vector> butterfly(Complex a, Complex b, Complex w) {
  const Complex sum{hn::NegMulAdd(b.im, w.im, hn::MulAdd(b.re, w.re, a.re)),
                    hn::MulAdd(b.im, w.re, hn::MulAdd(b.re, w.im, a.im))};
  const Vector two = hn::Set(floats, 2);
  return {sum, {hn::MulSub(two, a.re, sum.re), hn::MulSub(two, a.im, sum.im)}};
}

/// Completes a transform of 4 points, from the butterflies of points 0 and 2, and of 1 and 3.
template <class V>
HWY_INLINE std::array<ComplexOf<V>, 4> dft4(const SumAndDifference<V>& even,
                                            const SumAndDifference<V>& odd) {
  return {add(even.sum, odd.sum), sub_i(even.difference, odd.difference), sub(even.sum, odd.sum),
          add_i(even.difference, odd.difference)};
}

/// Adds the power of finished bins to their sums. `at` counts vectors.
struct AddPower {
  float* sums;
  HWY_INLINE void operator()(Index at, Complex x) const {
    float* sum = sums + at * lanes;
    hn::Store(hn::MulAdd(x.re, x.re, hn::MulAdd(x.im, x.im, hn::Load(floats, sum))), floats, sum);
  }
};

// Samples of ci8 pairs stay 16-bit integers, x and y side by side, for as long as that is exact.
using Shorts = hn::Repartition<std::int16_t, Floats>;
using ShortPair = ComplexOf<hn::Vec<Shorts>>;

HWY_INLINE ShortPair widen_pair(Vector bits) {
  const auto packed = hn::BitCast(Shorts(), bits);
  return {hn::ShiftRight<8>(hn::ShiftLeft<8>(packed)), hn::ShiftRight<8>(packed)};
}

/// Calls `visit(pol, floats...)` for each polarisation that the arguments hold.
template <class Visit, class... Values>
HWY_INLINE void for_each_held(const Visit& visit, Complex first, Values... rest) {
  visit(std::integral_constant<Index, 0>(), first, rest...);
}

template <class Visit, class... Values>
HWY_INLINE void for_each_held(const Visit& visit, ShortPair first, Values... rest) {
  unrolled<2>([&](auto pol) HWY_ATTR {
    const auto part = [&](hn::Vec<Shorts> both) HWY_ATTR {
      const hn::RebindToSigned<Floats> integers;
      const auto words = hn::BitCast(integers, both);
      return hn::ConvertTo(
          floats, pol == 0 ? hn::ShiftLeft<16>(words) : hn::And(words, hn::Set(integers, ~0xFFFF)));
    };
    visit(pol, Complex{part(first.re), part(first.im)}, Complex{part(rest.re), part(rest.im)}...);
  });
}

/// A transform of 4 or 8 points in each lane. `pair(i)` is the butterfly of points i and i + n/2.
/// Results go to `out(pol, k, value)` as they appear, because eight complex vectors are all the
/// registers that AVX2 has.
template <Index n, class Pair, class Out>
HWY_INLINE void dft_of_pairs(const Pair& pair, const Out& out) {
  const auto put = [&](Index k, auto values) HWY_ATTR {
    for_each_held([&](auto pol, Complex value) HWY_ATTR { out(pol, k, value); }, values);
  };
  if constexpr (n == 4) {
    const auto x = dft4(pair(0), pair(1));
    unrolled<4>([&](Index k) HWY_ATTR { put(k, x[k]); });
  } else {
    static_assert(n == 8);
    const auto even = dft4(pair(0), pair(2));
    const auto odd = dft4(pair(1), pair(3));
    put(0, add(even[0], odd[0]));
    put(4, sub(even[0], odd[0]));
    put(2, sub_i(even[2], odd[2]));
    put(6, add_i(even[2], odd[2]));
    // Turning by an eighth is a sum, and then a factor that the last addition takes in.
    const auto put_turned = [&](Index plus, Index minus, auto base, auto turned) HWY_ATTR {
      const auto finish = [&](auto pol, Complex a, Complex b) HWY_ATTR {
        const Vector half_root = hn::Set(floats, std::numbers::sqrt2_v<float> / 2);
        out(pol, plus,
            Complex{hn::MulAdd(b.re, half_root, a.re), hn::MulAdd(b.im, half_root, a.im)});
        out(pol, minus,
            Complex{hn::NegMulAdd(b.re, half_root, a.re), hn::NegMulAdd(b.im, half_root, a.im)});
      };
      for_each_held(finish, base, turned);
    };
    put_turned(1, 5, even[1], sub_i(odd[1], odd[1]));
    put_turned(7, 3, even[3], add_i(odd[3], odd[3]));
  }
}

template <Index n, class In, class Out>
HWY_INLINE void dft(const In& in, const Out& out) {
  dft_of_pairs<n>([&](Index i) HWY_ATTR { return butterfly(in(i), in(i + n / 2)); }, out);
}

/// Transposes the 4 x 4 squares in each 128 bits.
HWY_INLINE std::array<Vector, 4> transpose4(Vector r0, Vector r1, Vector r2, Vector r3) {
  const Vector low02 = hn::InterleaveLower(floats, r0, r2);
  const Vector low13 = hn::InterleaveLower(floats, r1, r3);
  const Vector high02 = hn::InterleaveUpper(floats, r0, r2);
  const Vector high13 = hn::InterleaveUpper(floats, r1, r3);
  return {hn::InterleaveLower(floats, low02, low13), hn::InterleaveUpper(floats, low02, low13),
          hn::InterleaveLower(floats, high02, high13), hn::InterleaveUpper(floats, high02, high13)};
}

/// Four floats from `low`, and if a vector has room, four from `high`. With `transpose4` this makes
/// a whole transposition, half of it by loads.
HWY_INLINE Vector load_halves(const float* low, [[maybe_unused]] const float* high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::Half<Floats> half;
  return hn::Combine(floats, hn::LoadU(half, high), hn::LoadU(half, low));
#else
  static_assert(lanes == 4);
  return hn::LoadU(floats, low);
#endif
}

/// The factors of a block. Each is `width` floats, which are repeated across the lanes.
template <Index width = 1>
struct Twiddles {
  Complex w1;
  Complex w2;
  Complex w3;

  HWY_INLINE explicit Twiddles(const float* factors)
      : w1{part(factors, 0), part(factors, 1)},
        w2{part(factors, 2), part(factors, 3)},
        w3{part(factors, 4), part(factors, 5)} {}

  HWY_INLINE static Vector part(const float* factors, Index which) {
    return width == 1 ? hn::Set(floats, factors[which])
                      : hn::LoadDup128(floats, factors + which * width);
  }

  template <class Read>
  HWY_INLINE std::array<Complex, 4> transform(const Read& read) const {
    const auto odd = butterfly(mul(read(1), w1), read(3), w3);
    return dft4(butterfly(read(0), read(2), w2), odd);
  }

  HWY_INLINE std::array<Complex, 4> transform(const float* data, Index step) const {
    return transform([&](Index k) HWY_ATTR { return load(data + k * step); });
  }
};

/// Splits each of `nblock` blocks of `4 * quarter` complex vectors into four, in place.
template <Index width = 1>
HWY_INLINE void radix4_pass(float* HWY_RESTRICT data, Index nblock, Index quarter,
                            const float* HWY_RESTRICT factors) {
  const Index step = quarter * pitch;
  for (Index block = 0; block < nblock; ++block, factors += 6 * width, data += 3 * step) {
    const Twiddles<width> twiddles(factors);
    for (Index i = 0; i < quarter; ++i, data += pitch) {
      const auto x = twiddles.transform(data, step);
      unrolled<4>([&](Index k) HWY_ATTR { store(x[k], data + k * step); });
    }
  }
}

/// The pass over blocks of 4, which also transposes them. Here the shuffles run beside arithmetic.
HWY_INLINE void last_radix4_pass(float* HWY_RESTRICT data, Index nblock,
                                 const float* HWY_RESTRICT factors) {
  for (Index block = 0; block < nblock; ++block, factors += 6, data += 4 * pitch) {
    const auto x = Twiddles<>(factors).transform(data, pitch);
    const auto re = transpose4(x[0].re, x[1].re, x[2].re, x[3].re);
    const auto im = transpose4(x[0].im, x[1].im, x[2].im, x[3].im);
    unrolled<4>([&](Index k) HWY_ATTR { store({re[k], im[k]}, data + k * pitch); });
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
