#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/grid/gridding_cpu.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/grid/gridding_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

// Adds value times the conjugates of `n` components of a kernel, in ever narrower vectors.
template <std::size_t most_lanes, class T>
HWY_INLINE void add_row(gpu::Pair<T> value, const T* kernel, T* cells, Index n) {
  const hn::CappedTag<T, most_lanes> d;
  constexpr Index lanes = hn::MaxLanes(d);
  Index i = 0;
  if constexpr (lanes == 1) {
    for (; i < n; i += 2) {
      cells[i] += value.re * kernel[i] + value.im * kernel[i + 1];
      cells[i + 1] += value.im * kernel[i] - value.re * kernel[i + 1];
    }
  } else {
    const auto re = hn::OddEven(hn::Set(d, -value.re), hn::Set(d, value.re));
    for (; i + lanes <= n; i += lanes) {
      const auto weights = hn::LoadU(d, kernel + i);
      const auto sum = hn::MulAdd(re, weights, hn::LoadU(d, cells + i));
      hn::StoreU(hn::MulAdd(hn::Set(d, value.im), hn::Reverse2(d, weights), sum), d, cells + i);
    }
    if (i < n)
      add_row<lanes == 4 && sizeof(T) == 4 ? 1 : lanes / 2>(value, kernel + i, cells + i, n - i);
  }
}

template <class T>
void add_patches_of(const gpu::RomeinArguments& job, Index plane, Range rows) {
  const Index side = job.side;
  T* grid = static_cast<T*>(job.grid) + 2 * plane * job.ny * job.nx;
  for (Index vis = plane * job.nvis; vis < (plane + 1) * job.nvis; ++vis) {
    const Index x = job.xs[vis];
    const Index y = job.ys[vis];
    const Index left = std::max<Index>(x, 0);
    const Index width = std::min<Index>(x + side, job.nx) - left;
    const auto value = static_cast<const gpu::Pair<T>*>(job.values)[vis];
    for (Index row = std::max(y, rows.begin); width > 0 && row < std::min(y + side, rows.end);
         ++row) {
      add_row<32 / sizeof(T)>(
          value,
          static_cast<const T*>(job.kernels) + 2 * ((vis * side + row - y) * side + left - x),
          grid + 2 * (row * job.nx + left), 2 * width);
    }
  }
}

HWY_INLINE void spread_value(const gpu::ImagerArguments& job, const gpu::Patch& patch,
                             gpu::Pair<float> value, Range rows) {
  const hn::CappedTag<float, 4> d;
  constexpr Index lanes = hn::MaxLanes(d);
  constexpr Index nvector = Index{2} * gpu::spread_side / lanes;
  const std::array parts{value.re, value.im, value.re, value.im};
  std::array<hn::Vec<decltype(d)>, nvector> row;
  unrolled<nvector>([&](auto k) HWY_ATTR {
    row[k] = hn::Mul(hn::LoadU(d, &parts[k * lanes % 4]), hn::Load(d, patch.x.weights + k * lanes));
  });
  const Index size = job.size;
  const Index first = std::max<Index>(0, rows.begin - patch.y.corner);
  const Index end = std::min<Index>(gpu::spread_side, rows.end - patch.y.corner);
  const bool is_flat = job.nplane == 1;
  auto* corner = &job.grid[(patch.plane.corner * size + patch.y.corner) * size + patch.x.corner].re;
  for (Index w = 0; w < (is_flat ? 1 : gpu::spread_side); ++w, corner += 2 * size * size) {
    const float depth = is_flat ? 1 : patch.plane.weights[2 * w];
    for (Index v = first; v < end; ++v) {
      const auto weight = hn::Set(d, depth * patch.y.weights[2 * v]);
      float* cells = corner + 2 * v * size;
      unrolled<nvector>([&](auto k) HWY_ATTR {
        hn::StoreU(hn::MulAdd(weight, row[k], hn::LoadU(d, cells + k * lanes)), d,
                   cells + k * lanes);
      });
    }
  }
}

}  // namespace

void add_any_patches(const gpu::RomeinArguments& job, int component_nbit, Index plane, Range rows) {
  component_nbit == 64 ? add_patches_of<double>(job, plane, rows)
                       : add_patches_of<float>(job, plane, rows);
}

void spread_rows(const gpu::ImagerArguments& given, Range rows) {
  const gpu::ImagerArguments job = given;
  Scratch scratch;
  auto* values = scratch.values<gpu::Pair<float>>(job.nchan);
  for (const gpu::Baseline& baseline : std::span(job.baselines, job.nbaseline)) {
    const int one_end = patch_of(job, baseline, 0).y.corner;
    const int other_end = patch_of(job, baseline, job.nchan - 1).y.corner;
    if (std::max(one_end, other_end) + gpu::spread_side <= rows.begin ||
        std::min(one_end, other_end) >= rows.end)
      continue;
    // The channels lie far apart, and by themselves their loads can wait for memory together.
    for (Index channel = 0; channel < job.nchan; ++channel)
      values[channel] = turned_value(job, baseline, channel);
    for (Index channel = 0; channel < job.nchan; ++channel)
      spread_value(job, patch_of(job, baseline, channel), values[channel], rows);
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(add_any_patches);
HWY_EXPORT(spread_rows);

void add_patches(const gpu::RomeinArguments& job, int component_nbit, Index plane, Range rows) {
  HWY_DYNAMIC_DISPATCH(add_any_patches)(job, component_nbit, plane, rows);
}

void spread_baselines(const gpu::ImagerArguments& job, Range rows) {
  HWY_DYNAMIC_DISPATCH(spread_rows)(job, rows);
}

}  // namespace bifrost::detail
#endif
