#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/copy/streaming.hpp>
#include <bifrost/core/ops/delay/schedule.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/delay/delay_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <int nterm, bool streams>
void add_terms(const float* const* terms, Index n, float* out, const float* soon) {
  const float* rows[nterm];
  for (int k = 0; k < nterm; ++k) rows[k] = terms[k];
  const auto sum = [&](auto d, Index i) HWY_ATTR {
    auto total = hn::LoadU(d, rows[0] + i);
    for (int k = 1; k < nterm; ++k) total = hn::Add(total, hn::LoadU(d, rows[k] + i));
    return total;
  };
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  if (n < lanes) {
    for (Index i = 0; i < n; ++i) out[i] = hn::GetLane(sum(hn::CappedTag<float, 1>(), i));
    return;
  }
  // Odd ends are covered by a vector that overlaps its neighbour.
  const auto past_boundary = static_cast<Index>(reinterpret_cast<std::uintptr_t>(out) / 4) % lanes;
  Index i = streams ? (lanes - past_boundary) % lanes : 0;
  if (i > 0) hn::StoreU(sum(d, 0), d, out);
  if (soon != nullptr) {
    constexpr Index line = 16;
    for (; i <= n - line; i += line) {
      __builtin_prefetch(soon + i, 0, 2);
      for (Index k = i; k < i + line; k += lanes) {
        if constexpr (streams) {
          hn::Stream(sum(d, k), d, out + k);
        } else {
          hn::StoreU(sum(d, k), d, out + k);
        }
      }
    }
  }
#pragma GCC unroll 4
  for (; i <= n - lanes; i += lanes) {
    if constexpr (streams) {
      hn::Stream(sum(d, i), d, out + i);
    } else {
      hn::StoreU(sum(d, i), d, out + i);
    }
  }
  if (i < n) hn::StoreU(sum(d, n - lanes), d, out + n - lanes);
}

template <bool streams>
void add_any(const float* const* terms, int nterm, Index n, float* out,
             const float* soon = nullptr) {
  switch (nterm) {
    case 1: return add_terms<1, streams>(terms, n, out, soon);
    case 2: return add_terms<2, streams>(terms, n, out, soon);
    case 3: return add_terms<3, streams>(terms, n, out, soon);
    default: return add_terms<4, streams>(terms, n, out, soon);
  }
}

}  // namespace

void add_some_rows(const float* const* terms, int nterm, Index n, float* out) {
  add_any<false>(terms, nterm, n, out);
}

void run_steps(const Schedule& schedule, const DelayTile& tile, FunctionRef<void(Index)> finished) {
  Scratch scratch;
  const Index pitch = pitch_for(tile.nsample + schedule.most_extra);
  auto* slots = scratch.values<float>(pitch * schedule.nslot);
  const gpu::DelayRows& source = tile.source;
  auto fetch = schedule.fetches.begin();
  for (const gpu::DelayStep& step : schedule.steps) {
    const float* soon = nullptr;
    if (fetch->row >= 0) {
      const Index start = source.position + fetch->offset + (fetch->is_for_next ? tile.nsample : 0);
      soon = source.data + fetch->row * source.stride + start + (start < 0 ? source.capacity : 0);
    }
    ++fetch;
    float* out = step.target >= 0
                     ? slots + step.target * pitch
                     : tile.target.data + ~step.target * tile.target.stride + tile.target.position;
    const Index length = tile.nsample + step.extra;
    for (Index done = 0, n = 0; done < length; done += n) {
      n = length - done;
      const float* terms[SumGraph::most_terms];
      for (int k = 0; k < step.nterm; ++k) {
        Index start = step.offsets[k] + done;
        if (step.rows[k] >= 0) {
          terms[k] = slots + step.rows[k] * pitch + start;
          continue;
        }
        start += source.position;
        if (start < 0) {
          n = std::min(n, -start);
          start += source.capacity;
        }
        terms[k] = source.data + ~step.rows[k] * source.stride + start;
      }
      (tile.streams && step.target < 0 ? add_any<true>
                                       : add_any<false>)(terms, step.nterm, n, out + done,
                                                         soon == nullptr ? soon : soon + done);
    }
    if (step.target < 0) finished(~step.target);
  }
  if (tile.streams) finish_streaming();
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(run_steps);
HWY_EXPORT(add_some_rows);

void run_on_cpu(const Schedule& schedule, const DelayTile& tile,
                FunctionRef<void(Index)> finished) {
  HWY_DYNAMIC_DISPATCH(run_steps)(schedule, tile, finished);
}

void add_rows(std::span<const float* const> rows, Index n, float* out) {
  HWY_DYNAMIC_DISPATCH(add_some_rows)(rows.data(), static_cast<int>(rows.size()), n, out);
}

}  // namespace bifrost::detail
#endif
