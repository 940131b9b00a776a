#include <bifrost/core/ops/bands/band_sums.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/bands/bands_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <class T>
double add_squares(const T* values, Index n) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  constexpr Index nsum = 4;
  hn::Vec<decltype(d)> sums[nsum];
  for (auto& sum : sums) sum = hn::Zero(d);
  Index i = 0;
  for (; i + nsum * lanes <= n; i += nsum * lanes) {
    unrolled<nsum>([&](auto k) HWY_ATTR {
      const auto x = hn::LoadU(hn::Rebind<T, decltype(d)>(), values + i + k * lanes);
      if constexpr (sizeof(T) == sizeof(double)) {
        sums[k] = hn::MulAdd(x, x, sums[k]);
      } else {
        sums[k] = hn::MulAdd(hn::PromoteTo(d, x), hn::PromoteTo(d, x), sums[k]);
      }
    });
  }
  const auto all = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  double total = hn::GetLane(hn::SumOfLanes(d, all));
  for (; i < n; ++i) total += static_cast<double>(values[i]) * values[i];
  return total;
}

}  // namespace

double add_single_squares(const float* values, Index n) { return add_squares(values, n); }
double add_double_squares(const double* values, Index n) { return add_squares(values, n); }

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(add_single_squares);
HWY_EXPORT(add_double_squares);

double sum_of_squares(const float* values, Index n) {
  return HWY_DYNAMIC_DISPATCH(add_single_squares)(values, n);
}
double sum_of_squares(const double* values, Index n) {
  return HWY_DYNAMIC_DISPATCH(add_double_squares)(values, n);
}

}  // namespace bifrost::detail
#endif
