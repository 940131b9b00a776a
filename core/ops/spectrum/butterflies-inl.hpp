// Included once for each Highway target that has vectors.
#if defined(BIFROST_BUTTERFLIES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BIFROST_BUTTERFLIES_INL
#undef BIFROST_BUTTERFLIES_INL
#else
#define BIFROST_BUTTERFLIES_INL
#endif

#include <hwy/highway.h>

#include <bifrost/core/ops/spectrum/spectrum_kernel.hpp>
#include <numbers>

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, max_spectrum_lanes>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats floats;
inline constexpr Index lanes = hn::MaxLanes(floats);
/// The floats in one complex vector: the real parts, then the imaginary.
inline constexpr Index pitch = 2 * lanes;

/// Calls `body` with each of 0 to n - 1 as a constant.
template <Index n, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (n > 0) {
    unrolled<n - 1>(body);
    body(std::integral_constant<Index, n - 1>());
  }
}

struct Complex {
  Vector re;
  Vector im;
};

HWY_INLINE Complex load(const float* from) {
  return {hn::Load(floats, from), hn::Load(floats, from + lanes)};
}
HWY_INLINE void store(Complex value, float* to) {
  hn::Store(value.re, floats, to);
  hn::Store(value.im, floats, to + lanes);
}
HWY_INLINE Complex add(Complex a, Complex b) { return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)}; }
HWY_INLINE Complex sub(Complex a, Complex b) { return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)}; }
HWY_INLINE Complex mul(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)), hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
/// a + ib and a - ib.
HWY_INLINE Complex add_i(Complex a, Complex b) { return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)}; }
HWY_INLINE Complex sub_i(Complex a, Complex b) { return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)}; }

HWY_INLINE std::array<Complex, 4> dft4(Complex x0, Complex x1, Complex x2, Complex x3) {
  const Complex even_sum = add(x0, x2);
  const Complex even_difference = sub(x0, x2);
  const Complex odd_sum = add(x1, x3);
  const Complex odd_difference = sub(x1, x3);
  return {add(even_sum, odd_sum), sub_i(even_difference, odd_difference), sub(even_sum, odd_sum),
          add_i(even_difference, odd_difference)};
}

/// A transform of 4 or 8 points in each lane, from `in(i)` to `out(k, value)`. Results are handed
/// over as they appear, because eight complex vectors are all the registers that AVX2 has.
template <Index n, class In, class Out>
HWY_INLINE void dft(const In& in, const Out& out) {
  if constexpr (n == 4) {
    const auto x = dft4(in(0), in(1), in(2), in(3));
    unrolled<4>([&](Index k) HWY_ATTR { out(k, x[k]); });
  } else {
    static_assert(n == 8);
    const auto even = dft4(in(0), in(2), in(4), in(6));
    const auto odd = dft4(in(1), in(3), in(5), in(7));
    out(0, add(even[0], odd[0]));
    out(4, sub(even[0], odd[0]));
    out(2, sub_i(even[2], odd[2]));
    out(6, add_i(even[2], odd[2]));
    const Vector half_root = hn::Set(floats, std::numbers::sqrt2_v<float> / 2);
    const auto turned = [&](Index k, Vector re, Vector im) HWY_ATTR {
      out(k, Complex{hn::MulAdd(re, half_root, even[k].re), hn::MulAdd(im, half_root, even[k].im)});
      out(k + 4, Complex{hn::NegMulAdd(re, half_root, even[k].re),
                         hn::NegMulAdd(im, half_root, even[k].im)});
    };
    turned(1, hn::Add(odd[1].re, odd[1].im), hn::Sub(odd[1].im, odd[1].re));
    turned(3, hn::Sub(odd[3].im, odd[3].re), hn::Neg(hn::Add(odd[3].re, odd[3].im)));
  }
}

/// Splits each of `nblock` blocks of `4 * quarter` complex vectors into four, in place.
HWY_INLINE void radix4_pass(float* HWY_RESTRICT data, Index nblock, Index quarter,
                            const float* HWY_RESTRICT factors) {
  const Index step = quarter * pitch;
  for (Index block = 0; block < nblock; ++block, factors += 6, data += 3 * step) {
    const Complex w1{hn::Set(floats, factors[0]), hn::Set(floats, factors[1])};
    const Complex w2{hn::Set(floats, factors[2]), hn::Set(floats, factors[3])};
    const Complex w3{hn::Set(floats, factors[4]), hn::Set(floats, factors[5])};
    for (Index i = 0; i < quarter; ++i, data += pitch) {
      const auto x = dft4(load(data), mul(load(data + step), w1), mul(load(data + 2 * step), w2),
                          mul(load(data + 3 * step), w3));
      unrolled<4>([&](Index k) HWY_ATTR { store(x[k], data + k * step); });
    }
  }
}

/// Columns `column` to `column + 3` of a square whose rows start at `row(i)`. Half of the
/// transposition is done by loading half vectors, which needs no shuffle unit.
template <class Row>
HWY_INLINE std::array<Vector, 4> load_columns(const Row& row, Index column) {
  const auto rows = [&](Index i) HWY_ATTR {
#if HWY_MAX_BYTES > 16 && HWY_TARGET <= HWY_AVX2
    const hn::Half<Floats> half;
    return hn::Combine(floats, hn::LoadU(half, row(i + 4) + column), hn::LoadU(half, row(i) + column));
#else
    static_assert(lanes == 4);
    return hn::LoadU(floats, row(i) + column);
#endif
  };
  const Vector r0 = rows(0);
  const Vector r1 = rows(1);
  const Vector r2 = rows(2);
  const Vector r3 = rows(3);
  const Vector low02 = hn::InterleaveLower(floats, r0, r2);
  const Vector low13 = hn::InterleaveLower(floats, r1, r3);
  const Vector high02 = hn::InterleaveUpper(floats, r0, r2);
  const Vector high13 = hn::InterleaveUpper(floats, r1, r3);
  return {hn::InterleaveLower(floats, low02, low13), hn::InterleaveUpper(floats, low02, low13),
          hn::InterleaveLower(floats, high02, high13), hn::InterleaveUpper(floats, high02, high13)};
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
