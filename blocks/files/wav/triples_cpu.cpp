#include <bifrost/blocks/files/wav/triples.hpp>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/blocks/files/wav/triples_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

void widen_wav_triples(const std::byte* triples, Index count, std::int32_t* out) {
  Index i = 0;
#if HWY_TARGET != HWY_SCALAR
  // Each sample goes to the top of its lane, and the shift brings its sign down.
  constexpr std::array<std::uint8_t, 16> places{0, 0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11};
  const hn::Full128<std::uint8_t> bytes;
  const hn::Full128<std::int32_t> words;
  const auto order = hn::LoadU(bytes, places.data());
#pragma GCC unroll 4
  for (; i < count - 3; i += 4) {
    const auto four = hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(triples) + 3 * i);
    hn::StoreU(hn::ShiftRight<8>(hn::BitCast(words, hn::TableLookupBytes(four, order))), words,
               out + i);
  }
#endif
  for (; i < count; ++i) {
    std::int32_t word = 0;
    std::memcpy(&word, triples + 3 * i, sizeof word);
    out[i] = word << 8 >> 8;
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(widen_wav_triples);

void wav::widen_triples(const std::byte* triples, Index count, std::int32_t* out) {
  HWY_DYNAMIC_DISPATCH(widen_wav_triples)(triples, count, out);
}

}  // namespace bifrost::detail
#endif
