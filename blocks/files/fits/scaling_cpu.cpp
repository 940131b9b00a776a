#include <algorithm>
#include <bifrost/blocks/files/fits/scaling.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/blocks/files/fits/scaling_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <class Code, class D>
HWY_INLINE auto load_big_endian(D d, const std::byte* bytes) {
  const hn::Rebind<std::int32_t, D> di;
  const hn::Rebind<std::uint32_t, D> du;
  const auto* codes = reinterpret_cast<const Code*>(bytes);
  if constexpr (sizeof(Code) == 1) {
    return hn::ConvertTo(d, hn::PromoteTo(di, hn::LoadU(hn::Rebind<Code, D>(), codes)));
  } else if constexpr (sizeof(Code) == 2) {
    const auto wide = hn::PromoteTo(di, hn::LoadU(hn::Rebind<Code, D>(), codes));
    const auto high = hn::ShiftRight<16>(hn::ShiftLeft<24>(wide));
    const auto low = hn::Set(di, 0xFF);
    return hn::ConvertTo(d, hn::Or(high, hn::And(hn::ShiftRight<8>(wide), low)));
  } else {
    const auto word = hn::BitCast(du, hn::LoadU(hn::Rebind<Code, D>(), codes));
#if HWY_TARGET == HWY_SCALAR
    const auto swapped = hn::Set(du, __builtin_bswap32(hn::GetLane(word)));
#else
    const auto first = hn::ShiftLeft<2>(hn::And(hn::Iota(du, 0), hn::Set(du, 3)));
    const auto swapped = hn::TableLookupBytes(
        word, hn::Add(hn::Mul(first, hn::Set(du, 0x01010101U)), hn::Set(du, 0x00010203U)));
#endif
    if constexpr (std::is_floating_point_v<Code>)
      return hn::BitCast(d, swapped);
    else
      return hn::ConvertTo(d, hn::BitCast(di, swapped));
  }
}

template <class Code>
void scale_as(const std::byte* codes, Index count, const fits::Scaling& scaling, Index phase,
              float* out) {
  if (std::is_floating_point_v<Code> && scaling.changes_nothing) {
    return for_each_vector<float>(count, [=](auto d, Index i) HWY_ATTR {
      hn::StoreU(load_big_endian<Code>(d, codes + i * Index{sizeof(Code)}), d, out + i);
    });
  }
  const float zero = scaling.zero;
  for (; count > 0; phase = 0) {
    const Index n = std::min(count, std::ssize(scaling.gains) - phase);
    const float* gains = scaling.gains.data() + phase;
    const float* offsets = scaling.offsets.data() + phase;
    for_each_vector<float>(n, [=](auto d, Index i) HWY_ATTR {
      const auto gain = hn::LoadU(d, gains + i);
      auto code =
          hn::Sub(load_big_endian<Code>(d, codes + i * Index{sizeof(Code)}), hn::Set(d, zero));
      if constexpr (std::is_floating_point_v<Code>)
        code = hn::IfThenZeroElse(hn::Eq(gain, hn::Zero(d)), code);
      hn::StoreU(hn::MulAdd(code, gain, hn::LoadU(d, offsets + i)), d, out + i);
    });
    codes += n * Index{sizeof(Code)};
    out += n;
    count -= n;
  }
}

}  // namespace

void scale_fits_codes(const std::byte* codes, DType type, Index count, const fits::Scaling& scaling,
                      Index phase, float* out) {
  const auto scale = type.is_floating()            ? scale_as<float>
                     : type.component_nbit() == 32 ? scale_as<std::int32_t>
                     : type.component_nbit() == 16 ? scale_as<std::uint16_t>
                     : type.is_unsigned()          ? scale_as<std::uint8_t>
                                                   : scale_as<std::int8_t>;
  scale(codes, count, scaling, phase, out);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(scale_fits_codes);

void fits::scale_codes(const std::byte* codes, DType type, Index count, const Scaling& scaling,
                       Index phase, float* out) {
  HWY_DYNAMIC_DISPATCH(scale_fits_codes)(codes, type, count, scaling, phase, out);
}

}  // namespace bifrost::detail
#endif
