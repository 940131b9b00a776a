#include <bifrost/core/ops/filter/overlap_save.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/filter/filter_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

void multiply_pairs(float* spectrum, const float* response, Index n) {
  for_each_vector<float>(n, [&](auto d, Index i) HWY_ATTR {
    hn::Vec<decltype(d)> a, b, c, s;
    hn::LoadInterleaved2(d, spectrum + 2 * i, a, b);
    hn::LoadInterleaved2(d, response + 2 * i, c, s);
    hn::StoreInterleaved2(hn::NegMulAdd(b, s, hn::Mul(a, c)), hn::MulAdd(a, s, hn::Mul(b, c)), d,
                          spectrum + 2 * i);
  });
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(multiply_pairs);

void apply_response(float* spectrum, const float* response, Index n) {
  HWY_DYNAMIC_DISPATCH(multiply_pairs)(spectrum, response, n);
}

}  // namespace bifrost::detail
#endif
