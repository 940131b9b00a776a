#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/pulses/boxcars.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/pulses/boxcars_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

constexpr int stretch = 256;

/// The largest sample of a stretch, and the largest sum of two neighbours.
struct Extremes {
  float single;
  float pair;
};

// Returns the sum of the squares of the clipped samples. The length is a power of two.
float survey(const float* series, int n, float sigma, Extremes* extremes) {
  const float low = gpu::noise_floor * sigma;
  const float high = gpu::noise_ceiling * sigma;
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int>(hn::Lanes(d));
  if (n < 2 * lanes) {
    *extremes = {1e30F, 1e30F};
    float total = 0;
    for (int i = 0; i < n; ++i) {
      const float clipped = std::clamp(series[i], low, high);
      total += clipped * clipped;
    }
    return total;
  }
  auto sums = hn::Zero(d);
  for (int start = 0; start < n; start += stretch) {
    auto single = hn::Zero(d), pair = hn::Zero(d);
    const auto take = [&](int i) HWY_ATTR {
      const auto value = hn::LoadU(d, series + i);
      single = hn::Max(single, value);
      pair = hn::Max(pair, hn::Add(value, hn::LoadU(d, series + i - 1)));
      const auto clipped = hn::Clamp(value, hn::Set(d, low), hn::Set(d, high));
      return hn::Mul(clipped, clipped);
    };
    // Boxcars reach back into the stretch before.
    for (int i = 0; i < gpu::boxcar_tail; i += lanes) take(start + i - gpu::boxcar_tail);
    for (int i = start; i < std::min(n, start + stretch); i += 2 * lanes)
      sums = hn::Add(sums, hn::Add(take(i), take(i + lanes)));
    *extremes++ = {hn::GetLane(hn::MaxOfLanes(d, single)), hn::GetLane(hn::MaxOfLanes(d, pair))};
  }
  return hn::GetLane(hn::SumOfLanes(d, sums));
}

// Any boxcar is made of pairs and at most one sample, and in noise that nearly always rules it out.
bool is_ruled_out(const Extremes& extremes, const float* scales, float threshold) {
  float most = 0;
  for (int length = 1; length <= gpu::longest_boxcar; ++length) {
    const int npair = length / 2;
    most = std::max(most, scales[length - 1] * (static_cast<float>(npair) * extremes.pair +
                                                (length % 2 == 1 ? extremes.single : 0)));
  }
  return 1.001F * most < threshold;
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
  Scratch scratch;
  auto* extremes = scratch.values<Extremes>(chunk.nsample / stretch + 1);
  // The pair that ends in the first sample of a tail must be a number too.
  series[-gpu::longest_boxcar] = 0;
  float below = 0;
  for (int octave = 0; octave < chunk.noctave; ++octave) {
    const auto n = static_cast<int>(chunk.nsample >> octave);
    if (octave > 0) halve_series(series, n, 1, series);
    gpu::OctaveState& state = states[octave];
    std::copy_n(state.tail, gpu::boxcar_tail, series - gpu::boxcar_tail);
    std::copy_n(series + n - gpu::boxcar_tail, gpu::boxcar_tail, state.tail);
    const float nvalid = coverage * static_cast<float>(n);
    gpu::update_noise(state, below, chunk.nominal * static_cast<float>(1 << octave), nvalid,
                      [&](float sigma) { return survey(series, n, sigma, extremes); });
    if (nvalid < 1) survey(series, n, 0, extremes);
    below = state.adopted;

    float scales[gpu::longest_boxcar];
    for (int k = 0; k < gpu::longest_boxcar; ++k)
      scales[k] = gpu::boxcar_scale(chunk, octave, k + 1, state.adopted);
    for (int start = 0; start < n; start += stretch) {
      const int end = std::min(n, start + stretch);
      if (is_ruled_out(extremes[start / stretch], scales, chunk.threshold)) continue;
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
