// The spectra of ci8 pairs, with both polarisations in each vector. Included once for each Highway
// target that has vectors.
#if defined(BIFROST_WOVEN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BIFROST_WOVEN_INL
#undef BIFROST_WOVEN_INL
#else
#define BIFROST_WOVEN_INL
#endif

#include <bifrost/core/ops/spectrum/butterflies-inl.hpp>

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE::woven {

/// Makes the four quarters, in 16 bits, and puts them side by side. Each eight positions become
/// four complex vectors, with position j in the low half of the jth and j + 4 in the high.
HWY_NOINLINE inline void cross_lanes(const float* samples, Index length,
                                     float* HWY_RESTRICT shorts) {
  for (Index i = 0; i < length; i += lanes, shorts += 4 * pitch) {
    const auto read = [&](Index k) HWY_ATTR {
      return widen_pair(hn::LoadU(floats, samples + i + k * length));
    };
    const auto x = dft4(butterfly(read(0), read(2)), butterfly(read(1), read(3)));
    const auto bits = [](auto words) HWY_ATTR { return hn::BitCast(floats, words); };
    const auto re = transpose4(bits(x[0].re), bits(x[1].re), bits(x[2].re), bits(x[3].re));
    const auto im = transpose4(bits(x[0].im), bits(x[1].im), bits(x[2].im), bits(x[3].im));
    unrolled<4>([&](Index k) HWY_ATTR { store({re[k], im[k]}, shorts + k * pitch); });
  }
}

/// The first radix-4 pass within the lanes, which also makes floats of those.
HWY_NOINLINE inline void widen_pass(const float* shorts, Index quarter, const float* factors,
                                    float* HWY_RESTRICT work) {
  const hn::Repartition<std::uint8_t, Floats> bytes;
  // Puts x, and then y, in the top halves of words, above zeros.
  alignas(32) static constexpr std::array<std::uint32_t, 8> picks{
      0x01008080, 0x05048080, 0x09088080, 0x0D0C8080,
      0x03028080, 0x07068080, 0x0B0A8080, 0x0F0E8080};
  const auto picker = hn::BitCast(bytes, hn::Load(hn::RebindToUnsigned<Floats>(), picks.data()));
  const auto widen = [&](const float* four) HWY_ATTR {
    const auto picked =
        hn::TableLookupBytesOr0(hn::BitCast(bytes, hn::LoadDup128(floats, four)), picker);
    return hn::ConvertTo(floats, hn::BitCast(hn::RebindToSigned<Floats>(), picked));
  };
  const Twiddles<4> twiddles(factors);
  for (Index first = 0; first < quarter; first += 4) {
    const float* from = shorts + first / 8 * 4 * pitch + first % 8;
    for (Index i = first; i < first + 4; ++i, from += pitch) {
      const auto x = twiddles.transform([&](Index k) HWY_ATTR {
        return Complex{widen(from + k * quarter * lanes),
                       widen(from + k * quarter * lanes + lanes)};
      });
      unrolled<4>([&](Index k) HWY_ATTR { store(x[k], work + (i + k * quarter) * pitch); });
    }
  }
}

HWY_NOINLINE inline void middle_pass(float* work, Index nblock, Index quarter,
                                     const float* factors) {
  radix4_pass<4>(work, nblock, quarter, factors);
}

/// The last pass, whose bins go straight into the sums.
HWY_NOINLINE inline void power_pass(const float* work, Index nblock, const float* factors,
                                    float* HWY_RESTRICT sums) {
  for (Index block = 0; block < nblock; ++block) {
    const auto x = Twiddles<4>(factors + 24 * block).transform(work + 4 * block * pitch, pitch);
    unrolled<4>([&](Index k) HWY_ATTR { AddPower{sums}(4 * block + k, x[k]); });
  }
}

inline void add(const SpectrumTables& tables, const SpectrumInput& input, float* work,
                float* sums) {
  const Index length = tables.lane_length;
  float* shorts = work + tables.work_length();
  for (Index done = 0; done < input.count; ++done) {
    cross_lanes(reinterpret_cast<const float*>(input.start[0] + done * input.step), length, shorts);
    auto factors = tables.block_twiddles.begin();
    widen_pass(shorts, length / 4, factors++->data(), work);
    for (Index quarter = length / 16; quarter > 1; quarter /= 4)
      middle_pass(work, length / quarter / 4, quarter, factors++->data());
    power_pass(work, length / 4, factors->data(), sums);
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE::woven
HWY_AFTER_NAMESPACE();
#endif

#endif
