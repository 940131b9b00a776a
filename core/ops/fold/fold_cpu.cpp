#include <bifrost/core/ops/fold/fold.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/fold/fold_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

void add_run(const float* samples, Index n, double& sum, double& count) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> narrow;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  auto sums = hn::Zero(d), counts = hn::Zero(d);
  Index i = 0;
  for (; i + lanes <= n; i += lanes) {
    const auto x = hn::PromoteTo(d, hn::LoadU(narrow, samples + i));
    const auto is_finite = hn::Eq(hn::Sub(x, x), hn::Zero(d));
    sums = hn::Add(sums, hn::IfThenElseZero(is_finite, x));
    counts = hn::Add(counts, hn::IfThenElseZero(is_finite, hn::Set(d, 1)));
  }
  double total = hn::GetLane(hn::SumOfLanes(d, sums));
  double nvalid = hn::GetLane(hn::SumOfLanes(d, counts));
  for (; i < n; ++i) {
    if (!std::isfinite(samples[i])) continue;
    total += samples[i];
    ++nvalid;
  }
  sum += total;
  count += nvalid;
}

}  // namespace

void fold_rows(const gpu::FoldArguments& arguments) {
  constexpr double long_run = 8;
  const Index n = arguments.nsample;
  const Index nbin = arguments.nbin;
  for (Index channel = 0; channel < arguments.nchan; ++channel) {
    const float* row = arguments.data + channel * arguments.stride;
    const gpu::FoldPhase phase = arguments.phases[channel];
    double* sums = arguments.sums + channel * nbin;
    double* counts = arguments.counts + channel * nbin;
    Index turn_start = 0;
    const auto within_turn = [&](Index bin) {
      while (bin - turn_start >= nbin) turn_start += nbin;
      return bin - turn_start;
    };
    if (phase.step * long_run < 1) {
      for (Index first = 0, bin = static_cast<Index>(phase.first); first < n; ++bin) {
        const Index end = gpu::first_sample_in(phase, bin + 1, n);
        const Index place = within_turn(bin);
        add_run(row + first, end - first, sums[place], counts[place]);
        first = end;
      }
      continue;
    }
    for (Index i = 0; i < n; ++i) {
      const Index bin =
          within_turn(static_cast<Index>(phase.first + phase.step * static_cast<double>(i)));
      if (!std::isfinite(row[i])) continue;
      sums[bin] += row[i];
      ++counts[bin];
    }
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(fold_rows);

void fold_on_cpu(const gpu::FoldArguments& arguments) {
  HWY_DYNAMIC_DISPATCH(fold_rows)(arguments);
}

}  // namespace bifrost::detail
#endif
