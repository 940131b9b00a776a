#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/pulses/boxcars.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/pulses/boxcars_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

float capped_squares(const float* series, Index n, float cap) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto capped = [&](Index i) HWY_ATTR {
    const auto value = hn::LoadU(d, series + i);
    return hn::Min(hn::Mul(value, value), hn::Set(d, cap));
  };
  auto sums = hn::Zero(d);
  Index i = 0;
  for (; i + 4 * lanes <= n; i += 4 * lanes) {
    sums = hn::Add(sums, hn::Add(hn::Add(capped(i), capped(i + lanes)),
                                 hn::Add(capped(i + 2 * lanes), capped(i + 3 * lanes))));
  }
  float total = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; i < n; ++i) total += std::min(series[i] * series[i], cap);
  return total;
}

// Whether any boxcar that ends in these samples may reach the threshold.
template <int shortest>
bool may_peak(const float* series, Index n, const float* scales, float threshold) {
  const hn::ScalableTag<float> d;
  hn::Vec<decltype(d)> most[gpu::longest_boxcar];
  for (auto& vector : most) vector = hn::Zero(d);
  for (Index i = 0; i < n; i += static_cast<Index>(hn::Lanes(d))) {
    auto sum = hn::LoadU(d, series + i);
    for (int k = 0; k < gpu::longest_boxcar; ++k) {
      if (k > 0) sum = hn::Add(sum, hn::LoadU(d, series + i - k));
      if (k + 1 >= shortest) most[k] = hn::Max(most[k], sum);
    }
  }
  auto best = hn::Zero(d);
  for (int k = shortest - 1; k < gpu::longest_boxcar; ++k)
    best = hn::Max(best, hn::Mul(most[k], hn::Set(d, scales[k])));
  return !hn::AllFalse(d, hn::Ge(best, hn::Set(d, threshold)));
}

}  // namespace

void halve_series(const float* in, Index nout, float scale, float* out) {
  for_each_vector<float>(nout, [&](auto d, Index i) HWY_ATTR {
    hn::Vec<decltype(d)> even;
    hn::Vec<decltype(d)> odd;
    hn::LoadInterleaved2(d, in + 2 * i, even, odd);
    hn::StoreU(hn::Mul(hn::Add(even, odd), hn::Set(d, scale)), d, out + i);
  });
}

void search_octaves(float* series, Index row, const gpu::BoxcarChunk& chunk, float coverage,
                    gpu::OctaveState* states, std::vector<Peak>& peaks) {
  constexpr int stretch = 256;
  float below = 0;
  for (int octave = 0; octave < chunk.noctave; ++octave) {
    const auto n = static_cast<int>(chunk.nsample >> octave);
    if (octave > 0) halve_series(series, n, 1, series);
    gpu::OctaveState& state = states[octave];
    gpu::update_noise(state, below, chunk.nominal * static_cast<float>(1 << octave),
                      coverage * static_cast<float>(n),
                      [&](float cap) { return capped_squares(series, n, cap); });
    below = state.adopted;
    std::copy_n(state.tail, gpu::boxcar_tail, series - gpu::boxcar_tail);
    std::copy_n(series + n - gpu::boxcar_tail, gpu::boxcar_tail, state.tail);

    float scales[gpu::longest_boxcar];
    for (int k = 0; k < gpu::longest_boxcar; ++k)
      scales[k] = gpu::boxcar_scale(chunk, octave, k + 1, state.adopted);
    for (int start = 0; start < n; start += stretch) {
      const int end = std::min(n, start + stretch);
      if (n >= gpu::boxcar_cell &&
          !(octave == 0 ? may_peak<1> : may_peak<3>)(series + start, end - start, scales,
                                                     chunk.threshold))
        continue;
      for (int first = start; first < end; first += gpu::boxcar_cell) {
        const gpu::CellPeak best = gpu::best_in_cell(
            series, first, std::min(end, first + gpu::boxcar_cell), scales, state.adopted);
        if (best.snr >= chunk.threshold) peaks.push_back(peak_of(best, row, octave));
      }
    }
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(halve_series);
HWY_EXPORT(search_octaves);

void halve_row(const float* in, Index nout, float scale, float* out) {
  HWY_DYNAMIC_DISPATCH(halve_series)(in, nout, scale, out);
}

void search_row(float* values, Index row, const gpu::BoxcarChunk& chunk, float coverage,
                gpu::OctaveState* states, std::vector<Peak>& peaks) {
  HWY_DYNAMIC_DISPATCH(search_octaves)(values, row, chunk, coverage, states, peaks);
}

}  // namespace bifrost::detail
#endif
