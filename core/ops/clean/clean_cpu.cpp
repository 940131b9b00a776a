#include <bifrost/core/ops/clean/passes.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/clean/clean_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

void moments_of_part(const gpu::MomentArguments& arguments) {
  const gpu::CleanTile& tile = arguments.tile;
  for_each_vector<float>(tile.nchan, [&](auto d, Index channel) HWY_ATTR {
    const auto zero = hn::Zero(d);
    const auto one = hn::Set(d, 1);
    auto nfinite = zero, nfilled = zero, sum = zero, power = zero;
    auto least = hn::Set(d, 3e38F), most = hn::Set(d, -3e38F);
    for (Index i = 0; i < tile.nspectrum; ++i) {
      const auto x = hn::LoadU(d, tile.data + i * tile.stride + channel);
      sum = hn::Add(sum, x);
      least = hn::Min(least, x);
      most = hn::Max(most, x);
    }
    // Most spectra are positive throughout, and then need no masks. What they decide
    // of zeros makes no difference, as they have none.
    const bool is_plain =
        hn::AllTrue(d, hn::And(hn::Eq(hn::Sub(sum, sum), zero), hn::Gt(least, zero)));
    if (is_plain) {
      nfinite = nfilled = hn::Set(d, static_cast<float>(tile.nspectrum));
    } else {
      sum = zero;
      least = hn::Set(d, 3e38F);
      most = hn::Neg(least);
    }
    for (Index i = 0; i < tile.nspectrum && !is_plain; ++i) {
      const auto x = hn::LoadU(d, tile.data + i * tile.stride + channel);
      const auto is_finite = hn::Eq(hn::Sub(x, x), zero);
      const auto is_filled = hn::AndNot(hn::Eq(x, zero), is_finite);
      const auto filled = hn::IfThenElseZero(is_filled, x);
      nfinite = hn::Add(nfinite, hn::IfThenElseZero(is_finite, one));
      nfilled = hn::Add(nfilled, hn::IfThenElseZero(is_filled, one));
      sum = hn::Add(sum, filled);
      power = hn::MulAdd(filled, filled, power);
      least = hn::Min(least, hn::IfThenElse(is_filled, x, hn::Set(d, 3e38F)));
      most = hn::Max(most, hn::IfThenElse(is_filled, x, hn::Set(d, -3e38F)));
    }
    const auto level = hn::Div(sum, hn::Max(nfilled, one));
    const auto scatter = hn::NegMulAdd(level, level, hn::Div(power, hn::Max(nfilled, one)));
    const auto is_far =
        hn::Gt(hn::Mul(level, level),
               hn::Mul(scatter, hn::Set(d, gpu::zero_distance * gpu::zero_distance)));
    const auto skips = hn::And(hn::And(hn::Lt(least, most), is_far),
                               hn::Gt(level, hn::Set(d, arguments.least_mean)));
    const auto nvalid = hn::IfThenElse(skips, nfilled, nfinite);
    const auto centre = hn::Div(sum, hn::Max(nvalid, one));

    const auto unit = hn::Max(hn::Max(most, hn::Neg(least)), hn::Set(d, 1e-30F));
    const auto scale = hn::Div(one, unit);
    const auto unscaled = [&](auto value) HWY_ATTR { return hn::Mul(hn::Mul(value, unit), unit); };
    auto sum2 = zero, sum4 = zero, jumps = zero, previous = zero;
    const auto add = [&](auto deviation, auto next) HWY_ATTR {
      const auto square = hn::Mul(deviation, deviation);
      const auto jump = hn::Sub(next, previous);
      sum2 = hn::Add(sum2, square);
      sum4 = hn::MulAdd(square, square, sum4);
      jumps = hn::MulAdd(jump, jump, jumps);
      previous = next;
    };
    const bool all_valid =
        hn::AllTrue(d, hn::Eq(nvalid, hn::Set(d, static_cast<float>(tile.nspectrum))));
    for (Index i = 0; i < tile.nspectrum; ++i) {
      const auto x = hn::LoadU(d, tile.data + i * tile.stride + channel);
      const auto deviation = hn::Mul(hn::Sub(x, centre), scale);
      if (all_valid) {
        add(deviation, deviation);
      } else {
        const auto is_valid =
            hn::AndNot(hn::And(skips, hn::Eq(x, zero)), hn::Eq(hn::Sub(x, x), zero));
        add(hn::IfThenElseZero(is_valid, deviation), hn::IfThenElse(is_valid, deviation, previous));
      }
    }
    const auto put = [&](gpu::MomentRow row, auto value) HWY_ATTR {
      hn::StoreU(value, d, tile.table + row * tile.table_nchan + channel);
    };
    put(gpu::count, nvalid);
    put(gpu::mean, centre);
    put(gpu::squares,
        hn::IfThenZeroElse(hn::And(hn::Eq(least, most), hn::Eq(nfilled, nfinite)), unscaled(sum2)));
    put(gpu::fourths, hn::Div(sum4, hn::Mul(sum2, sum2)));
    put(gpu::steps, unscaled(hn::MulAdd(previous, previous, jumps)));
    put(gpu::zeros_are_lost, hn::IfThenElseZero(skips, one));
  });
}

// For a spectrum of whole vectors. Returns false unless all its samples are positive and moderate.
HWY_INLINE bool normalise_plainly(const gpu::CleanTile& tile, const float* in, float time,
                                  bool zero_dm, float nalive, float* out) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index nchan = tile.nchan;
  const float* baselines = tile.table + gpu::baseline * tile.table_nchan;
  const float* slopes = tile.table + gpu::slope * tile.table_nchan;
  const float* gains = tile.table + gpu::gain * tile.table_nchan;

  auto sums = hn::Zero(d), largest = hn::Zero(d), least = hn::Set(d, 1);
  for (Index i = 0; i < nchan; i += lanes) {
    const auto x = hn::LoadU(d, in + i);
    const auto level =
        hn::MulAdd(hn::LoadU(d, slopes + i), hn::Set(d, time), hn::LoadU(d, baselines + i));
    const auto value = hn::Mul(hn::Sub(x, level), hn::LoadU(d, gains + i));
    hn::StoreU(value, d, out + i);
    sums = hn::Add(sums, value);
    largest = hn::Max(largest, hn::Abs(value));
    least = hn::Min(least, x);
  }
  const float sum = hn::GetLane(hn::SumOfLanes(d, sums));
  if (!std::isfinite(sum) ||
      !hn::AllTrue(d, hn::And(hn::Gt(least, hn::Zero(d)),
                              hn::Le(largest, hn::Set(d, gpu::largest_cleaned)))))
    return false;
  const auto common = hn::Set(d, sum / std::max(1.0F, nalive));
  for (Index i = 0; i < nchan && zero_dm; i += lanes) {
    const auto is_alive = hn::Gt(hn::LoadU(d, gains + i), hn::Zero(d));
    hn::StoreU(hn::IfThenElseZero(is_alive, hn::Sub(hn::LoadU(d, out + i), common)), d, out + i);
  }
  return true;
}

void normalise_part(const gpu::NormaliseArguments& arguments, float* weights) {
  const gpu::CleanTile tile = arguments.tile;
  const hn::ScalableTag<float> full;
  bool is_plain = tile.nchan % static_cast<Index>(hn::Lanes(full)) == 0;
  const float* gains = tile.table + gpu::gain * tile.table_nchan;
  const auto nalive = static_cast<float>(
      std::count_if(gains, gains + tile.nchan, [](float gain) { return gain > 0; }));
  for (Index i = 0; i < tile.nspectrum; ++i) {
    const float* in = tile.data + i * tile.stride;
    float* out = arguments.out + i * arguments.out_stride;
    const auto time = static_cast<float>(arguments.first + i);
    is_plain = is_plain && normalise_plainly(tile, in, time, arguments.zero_dm != 0, nalive, out);
    if (is_plain) continue;
    auto sums = hn::Zero(full), counts = hn::Zero(full);
    float sum = 0, nvalid = 0;
    for_each_vector<float>(tile.nchan, [&](auto d, Index channel) HWY_ATTR {
      const auto correction = [&](gpu::CorrectionRow row) HWY_ATTR {
        return hn::LoadU(d, tile.table + row * tile.table_nchan + channel);
      };
      const auto zero = hn::Zero(d);
      const auto x = hn::LoadU(d, in + channel);
      const auto gain = correction(gpu::gain);
      const auto is_lost = hn::And(hn::Eq(x, zero), hn::Gt(correction(gpu::skips_zeros), zero));
      const auto is_valid =
          hn::AndNot(is_lost, hn::And(hn::Eq(hn::Sub(x, x), zero), hn::Gt(gain, zero)));
      const auto level =
          hn::MulAdd(correction(gpu::slope), hn::Set(d, time), correction(gpu::baseline));
      const auto value = hn::IfThenElseZero(
          is_valid, hn::Clamp(hn::Mul(hn::Sub(x, level), gain), hn::Set(d, -gpu::largest_cleaned),
                              hn::Set(d, gpu::largest_cleaned)));
      const auto weight = hn::IfThenElseZero(is_valid, hn::Set(d, 1));
      hn::StoreU(value, d, out + channel);
      hn::StoreU(weight, d, weights + channel);
      if constexpr (std::is_same_v<decltype(d), hn::ScalableTag<float>>) {
        sums = hn::Add(sums, value);
        counts = hn::Add(counts, weight);
      } else {
        sum += hn::GetLane(value);
        nvalid += hn::GetLane(weight);
      }
    });
    if (arguments.zero_dm == 0) continue;
    const float common = (sum + hn::GetLane(hn::SumOfLanes(full, sums))) /
                         std::max(1.0F, nvalid + hn::GetLane(hn::SumOfLanes(full, counts)));
    for_each_vector<float>(tile.nchan, [&](auto d, Index channel) HWY_ATTR {
      hn::StoreU(hn::NegMulAdd(hn::LoadU(d, weights + channel), hn::Set(d, common),
                               hn::LoadU(d, out + channel)),
                 d, out + channel);
    });
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(moments_of_part);
HWY_EXPORT(normalise_part);

void moments_on_cpu(const gpu::MomentArguments& arguments) {
  HWY_DYNAMIC_DISPATCH(moments_of_part)(arguments);
}

void normalise_on_cpu(const gpu::NormaliseArguments& arguments, float* weights) {
  HWY_DYNAMIC_DISPATCH(normalise_part)(arguments, weights);
}

}  // namespace bifrost::detail
#endif
