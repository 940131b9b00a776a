#include <bifrost/blocks/files/vdif/levels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/blocks/files/vdif/levels_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

void levels_of_bytes(const std::uint8_t* codes, Index count, float zero, float divisor,
                     float* out) {
  const float inverse = 1 / divisor;
  const float rest = static_cast<float>(1 / double{divisor} - inverse);
  for_each_vector<float>(count, [=](auto d, Index i) HWY_ATTR {
    const hn::Rebind<std::int32_t, decltype(d)> di;
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, decltype(d)>(), codes + i);
    const auto value = hn::Sub(hn::ConvertTo(d, hn::PromoteTo(di, bytes)), hn::Set(d, zero));
    // With the inverse in two parts, this rounds as the division does, at a fraction of its cost.
    hn::StoreU(HWY_NATIVE_FMA
                   ? hn::MulAdd(value, hn::Set(d, inverse), hn::Mul(value, hn::Set(d, rest)))
                   : hn::Div(value, hn::Set(d, divisor)),
               d, out + i);
  });
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(levels_of_bytes);

void vdif::decode_eight_bits(const std::byte* codes, Index count, float* out) {
  HWY_DYNAMIC_DISPATCH(levels_of_bytes)(reinterpret_cast<const std::uint8_t*>(codes), count,
                                        static_cast<float>(zero_code(8)),
                                        static_cast<float>(codes_per_level(8)), out);
}

}  // namespace bifrost::detail
#endif
