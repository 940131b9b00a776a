#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/fir/taps.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <ranges>

#ifndef BIFROST_TAP_RUN
#define BIFROST_TAP_RUN
namespace bifrost::detail {

/// Components that lie side by side in each frame. Steps count components.
struct TapRun {
  const std::byte* in;
  const std::byte* coeffs;
  std::byte* out;
  Index length;
  Index nframe;
  Index ntap;
  Index decim;
  Index in_step;
  Index tap_step;
  Index out_step;
  /// Whether one coefficient of each tap serves them all.
  bool is_uniform;
  /// If not 0, every other pair of them goes this far ahead: the second polarisation.
  Index split;
};

}  // namespace bifrost::detail
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/fir/taps_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <class D, class In>
HWY_INLINE hn::Vec<D> load_as(D d, const In* from) {
  if constexpr (std::is_same_v<In, hn::TFromD<D>>) {
    return hn::LoadU(d, from);
  } else {
    return hn::ConvertTo(
        d, hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<In, D>(), from)));
  }
}

template <Index nvector, bool is_uniform, class D, class In, class T>
HWY_INLINE auto sum_taps(D d, const TapRun& run, const In* in, const T* coeffs) {
  constexpr Index lanes = hn::MaxLanes(D());
  std::array<hn::Vec<D>, nvector> sums;
  unrolled<nvector>([&](auto k) HWY_ATTR { sums[k] = hn::Zero(d); });
  for (Index tap = 0; tap < run.ntap; ++tap, in += run.in_step, coeffs += run.tap_step) {
    unrolled<nvector>([&](auto k) HWY_ATTR {
      const auto coefficient = is_uniform ? hn::Set(d, *coeffs) : hn::LoadU(d, coeffs + k * lanes);
      sums[k] = hn::MulAdd(coefficient, load_as(d, in + k * lanes), sums[k]);
    });
  }
  return sums;
}

template <Index nvector, bool is_uniform, class D, class In, class T>
HWY_INLINE void filter_vectors(D d, const TapRun& run, const In* in, const T* coeffs, T* out,
                               Index i) {
  constexpr Index lanes = hn::MaxLanes(D());
  const auto sums = sum_taps<nvector, is_uniform>(d, run, in + i, is_uniform ? coeffs : coeffs + i);
  if (run.split == 0)
    return unrolled<nvector>([&](auto k) HWY_ATTR { hn::StoreU(sums[k], d, out + i + k * lanes); });
  if constexpr (lanes == 1) {
    out[i / 4 * 2 + i % 2 + i / 2 % 2 * run.split] = hn::GetLane(sums[0]);
  } else if constexpr (sizeof(T) == 4) {
#if HWY_TARGET != HWY_SCALAR
    const hn::Repartition<double, D> pairs;
    unrolled<nvector / 2>([&](auto k) HWY_ATTR {
      const auto low = hn::BitCast(pairs, sums[2 * k]);
      const auto high = hn::BitCast(pairs, sums[2 * k + 1]);
      T* first = out + i / 2 + k * lanes;
      hn::StoreU(hn::BitCast(d, hn::ConcatEven(pairs, high, low)), d, first);
      hn::StoreU(hn::BitCast(d, hn::ConcatOdd(pairs, high, low)), d, first + run.split);
    });
#endif
  }
}

template <class In, class T, bool is_uniform>
void filter_run(const TapRun& given) {
  const TapRun run = given;
  const hn::ScalableTag<T> d;
  constexpr Index lanes = hn::MaxLanes(d);
  constexpr Index nvector = lanes == 1 ? 1 : 4;
  // So that the coefficients and the frames that results share stay in the first-level cache.
  constexpr Index strip = 1024;
  const auto* coeffs = reinterpret_cast<const T*>(run.coeffs);
  for (Index first = 0; first < run.length; first += strip) {
    const Index end = std::min(first + strip, run.length);
    for (Index frame = 0; frame < run.nframe; ++frame) {
      const In* in = reinterpret_cast<const In*>(run.in) + frame * run.decim * run.in_step;
      T* out = reinterpret_cast<T*>(run.out) + frame * run.out_step;
      Index i = first;
      for (; i + nvector * lanes <= end; i += nvector * lanes)
        filter_vectors<nvector, is_uniform>(d, run, in, coeffs, out, i);
      for (; run.split == 0 && i + lanes <= end; i += lanes)
        filter_vectors<1, is_uniform>(d, run, in, coeffs, out, i);
      for (; i < end; ++i)
        filter_vectors<1, is_uniform>(hn::CappedTag<T, 1>(), run, in, coeffs, out, i);
    }
  }
}

}  // namespace

void filter_any(const TapRun& run, int in_nbit) {
  if (in_nbit == 64)
    return run.is_uniform ? filter_run<double, double, true>(run)
                          : filter_run<double, double, false>(run);
  if (in_nbit == 32)
    return run.is_uniform ? filter_run<float, float, true>(run)
                          : filter_run<float, float, false>(run);
  run.is_uniform ? filter_run<std::int8_t, float, true>(run)
                 : filter_run<std::int8_t, float, false>(run);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(filter_any);

namespace {

/// The axes that vectors run across, fastest first.
struct RunAxes {
  std::vector<int> axes{};
  Index length = 1;
  bool is_uniform = false;
};

RunAxes longest_run(const ArrayView& table, const Shape& varies, const ArrayView& in) {
  const auto run_of = [&](bool is_uniform) {
    RunAxes run{.is_uniform = is_uniform};
    const Shape order = descending_order(in.strides());
    for (const Index entry : std::views::reverse(order)) {
      const int axis = static_cast<int>(entry);
      if (axis == 0 || in.shape()[axis] == 1) continue;
      if (in.strides()[axis] != run.length ||
          (is_uniform ? varies[axis] != 0 : table.strides()[axis] != run.length))
        break;
      run.axes.push_back(axis);
      run.length *= in.shape()[axis];
    }
    return run;
  };
  RunAxes uniform = run_of(true);
  RunAxes varying = run_of(false);
  return uniform.length >= varying.length ? uniform : varying;
}

// Frames that are too small for vectors: stretches of time become a last axis.
Index filter_stretches(const ArrayView& table, Shape varies, const ArrayView& in, Index decim,
                       const ArrayView& out) {
  constexpr Index nstretch = 32;
  const Index nframe = out.shape()[0] / nstretch;
  const auto with_stretches = [](const ArrayView& array, Index length, Index step) {
    Shape shape = array.shape();
    Shape strides = array.strides();
    shape[0] = length;
    shape.push_back(nstretch);
    strides.push_back(step * strides[0]);
    return array.restrided(shape, strides);
  };
  const Index ntap = table.shape()[0];
  const ArrayView stretches = with_stretches(in, (nframe - 1) * decim + ntap, nframe * decim);
  Scratch scratch;
  const ArrayView dense = scratch.array(in.dtype(), stretches.shape());
  strided_copy(stretches, dense);
  varies.push_back(0);
  apply_taps_on_cpu(with_stretches(table, ntap, 0), varies, dense, decim,
                    with_stretches(out, nframe, nframe));
  return nframe * nstretch;
}

void filter_runs(const ArrayView& table, const RunAxes& axes, const ArrayView& in, Index decim,
                 const ArrayView& out, Index split) {
  const Index ncomponent = in.dtype().ncomponent();
  Shape outer = out.shape();
  outer[0] = 1;
  for (const int axis : axes.axes) outer[axis] = 1;
  Shape position = Shape::filled(outer.rank(), 0);
  const auto start = [&](const ArrayView& array) {
    return array.data() + offset_of(position, array.strides()) * (array.dtype().element_nbit() / 8);
  };
  do {
    const TapRun run{start(in),
                     start(table),
                     start(out),
                     axes.length * ncomponent,
                     out.shape()[0],
                     table.shape()[0],
                     decim,
                     in.strides()[0] * ncomponent,
                     table.strides()[0] * ncomponent,
                     out.strides()[0] * ncomponent,
                     axes.is_uniform,
                     split * ncomponent};
    HWY_DYNAMIC_DISPATCH(filter_any)(run, in.dtype().component_nbit());
  } while (advance(position, outer));
}

// Whether those axes of `out` are contiguous, the first of them fastest.
bool runs_through(const ArrayView& out, std::span<const int> axes) {
  Index length = 1;
  return std::ranges::all_of(axes, [&](int axis) {
    return out.strides()[axis] == std::exchange(length, length * out.shape()[axis]);
  });
}

}  // namespace

void apply_taps_on_cpu(const ArrayView& table, const Shape& varies, const ArrayView& in,
                       Index decim, const ArrayView& out) {
  const DType working = table.dtype();
  const Shape order = with_slowest(descending_order(in.strides()), 0);
  Scratch scratch;
  if (in.dtype() != working &&
      !(in.dtype().as_real() == DType("i8") && working.component_nbit() == 32))
    return apply_taps_on_cpu(table, varies, converted(in, working, order, scratch), decim, out);

  const RunAxes axes = longest_run(table, varies, in);
  const Index nframe = out.shape()[0];
  if (axes.length < 16 && nframe >= 128 && in.rank() < max_rank) {
    const Index done = filter_stretches(table, varies, in, decim, out);
    if (done == nframe) return;
    return apply_taps_on_cpu(table, varies, in.slice(0, done * decim, in.shape()[0]), decim,
                             out.slice(0, done, nframe));
  }
  if (out.dtype() == working && runs_through(out, axes.axes))
    return filter_runs(table, axes, in, decim, out, 0);
  if (out.dtype() == working && working == DType("cf32") && axes.axes.size() > 1 &&
      out.shape()[axes.axes[0]] == 2 && out.strides()[axes.axes[0]] != 0 &&
      runs_through(out, std::span(axes.axes).subspan(1)))
    return filter_runs(table, axes, in, decim, out, out.strides()[axes.axes[0]]);
  const ArrayView sums = scratch.array(working, out.shape(), order);
  filter_runs(table, axes, in, decim, sums, 0);
  convert(sums, out);
}

}  // namespace bifrost::detail
#endif
