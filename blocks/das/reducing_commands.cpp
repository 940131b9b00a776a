// The commands in which each result depends on a stretch of one line.

#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/functions/reduction.hpp>
#include <bifrost/core/ops/functions/statistics.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <numeric>

namespace bifrost::das {
namespace {

// One entry, which lies in the middle of those that it stands for.
Dimension collapsed(const Dimension& dimension) {
  Dimension result{1, dimension.kind};
  if (const auto& all = dimension.coordinates) {
    const double middle = std::reduce(all->begin(), all->end()) / static_cast<double>(all->size());
    result.coordinates = std::make_shared<const std::vector<double>>(1, middle);
  }
  return result;
}

Step reduced(const Call& call, Statistic which, DType dtype) {
  const int axis = call.axis();
  Field y = call.inputs[0].with(dtype);
  y.along(axis) = collapsed(y.along(axis));
  return by_lines(y, axis, [which](const ArrayView& in, const ArrayView& out) {
    statistic(which, in, out, {{{1}}, true});
  });
}

Command reduction(std::string name, std::string summary, Statistic which) {
  return built_in(std::move(name), std::move(summary), {{"axis", 1}}, [which](const Call& call) {
    const DType own = call.inputs[0].dtype;
    const DType dtype = own.is_floating() ? own : DType("f64");
    return reduced(call, which, which == Statistic::deviation ? dtype.as_real() : dtype);
  });
}

Step plan_argmax(const Call& call) {
  require_real(call.inputs[0]);
  Step step = reduced(call, Statistic::argmax, "i64");
  if (call.axis() == 0) step = as_column(step);
  step.result.is_flat = true;
  return step;
}

Step plan_trend(const Call& call) {
  require_real(call.inputs[0]);
  Field y = call.inputs[0].with("f64");
  const Index length = y.columns.length;
  y.columns = collapsed(y.columns);
  y.is_flat = true;
  const Array weights("f64", {length});
  const std::span<double> values = weights.values<double>();
  for (Index t = 0; t < length; ++t)
    values[t] = std::exp(-std::pow(static_cast<double>(2 * t - length) / 2, 2) / 6e6);
  const double total = std::reduce(values.begin(), values.end());
  for (double& value : values) value /= total;

  const auto extend = [y, weights](Plan& plan) {
    static const Reduction weighted_sum(
        {"T x, f64 weight", "f64 y", "", "x * weight", "a + b", "0"});
    const MapValue placed =
        detail::constant_in(detail::on_gpu(plan.space()) ? Space::cuda : Space::system, weights);
    by_lines(y, 1, [placed](const ArrayView& in, const ArrayView& out) {
      weighted_sum({in, placed}, {out}, {{{1}}, true});
    }).extend(plan);
    by_lines(y, 0, [](const ArrayView& in, const ArrayView& out) {
      map("const double a = t > 0 ? x(i, t - 1) : 0, b = x(i, t), c = t + 1 < x.shape(1) ? x(i, t "
          "+ 1) : 0;"
          "y = _numpy::maximum(_numpy::minimum(a, b), _numpy::minimum(_numpy::maximum(a, b), c))",
          {{"x", in}, {"y", out}}, {.axis_names = {"i", "t"}});
    }).extend(plan);
  };
  return {.result = y, .extend = extend};
}

Step plan_diff(const Call& call) {
  constexpr Index highest_order = 32;
  const int axis = call.axis();
  const Index order = call.integer("window_length", 1, highest_order);
  Field y = call.inputs[0].with(call.inputs[0].dtype.as_floating());
  const Index length = y.along(axis).length;
  if (length <= order)
    detail::fail("the axis has {} entries, too few for differences of order {}", length, order);
  y.along(axis) = y.along(axis).part(0, length - order + 1);
  std::string code = fmt::format("const int s = min(t, int(x.shape(1)) - {}); y = 0.0", order + 1);
  double weight = 1;
  for (Index k = 0; k <= order; ++k) {
    code += fmt::format(" + {:.1f} * x(i, s + {})", weight, order - k);
    weight = -weight * static_cast<double>(order - k) / static_cast<double>(k + 1);
  }
  return by_lines(y, axis, [code](const ArrayView& in, const ArrayView& out) {
    map(code, {{"x", in}, {"y", out}}, {.axis_names = {"i", "t"}, .shape = out.shape()});
  });
}

// Each pass doubles the window, so a long one costs little more than a short one.
void widen_peaks(const ArrayView& in, const ArrayView& out, Index window) {
  Scratch scratch(out.space());
  const Index length = in.shape()[1];
  const std::array spare{scratch.array(in.dtype(), in.shape()),
                         scratch.array(in.dtype(), in.shape())};
  ArrayView from = in;
  for (Index reach = 1, turn = 0; reach < window; ++turn) {
    const Index shift = std::min(reach, window - reach);
    const ArrayView& to = spare.at(turn % 2);
    map("y = _numpy::maximum(x, later)", {{"x", from.slice(1, 0, length - shift)},
                                          {"later", from.slice(1, shift, length)},
                                          {"y", to.slice(1, 0, length - shift)}});
    detail::strided_copy(from.slice(1, length - shift, length),
                         to.slice(1, length - shift, length));
    from = to.read_only();
    reach += shift;
  }
  detail::strided_copy(from, out);
}

Step plan_broaden(const Call& call) {
  const Field& x = call.inputs[0];
  require_real(x);
  const int axis = x.is_flat ? 0 : 1;
  const Index window = std::min(call.integer("window_length", 1), x.along(axis).length);
  return by_lines(x, axis, [window](const ArrayView& in, const ArrayView& out) {
    widen_peaks(in, out, window);
  });
}

Step plan_unwrap(const Call& call) {
  require_real(call.inputs[0]);
  return by_lines(
      call.inputs[0].with("f64"), call.axis(), [](const ArrayView& in, const ArrayView& out) {
        map(R"(double turns = 0, last = x(i, 0);
           for (int t = 0; t < x.shape(1); ++t) {
             const double step = x(i, t) - last;
             if (!(fabs(step) <= M_PI)) turns -= copysign(ceil(fabs(step) / (2 * M_PI) - 0.5), step);
             last = x(i, t);
             y(i, t) = last + 2 * M_PI * turns;
           })",
            {{"x", in}, {"y", out}}, {.axis_names = {"i"}, .shape = Shape{in.shape()[0]}});
      });
}

}  // namespace

std::vector<Command> reducing_commands() {
  return {
      reduction("mean", "The mean along an axis, which stays with one entry", Statistic::mean),
      reduction("sum", "The sum, likewise", Statistic::sum),
      reduction("std_dev", "The standard deviation of the population, likewise",
                Statistic::deviation),
      built_in("argmax", "The index of the first maximum; it has one axis", {{"axis", 0}},
               plan_argmax),
      built_in(
          "approx_vlf",
          "Each locus's Gaussian mean over time, then the median of three loci; it has one axis",
          {}, plan_trend),
      built_in("diff",
               "The next entry less this one; the last is repeated. `window_length` is the order, "
               "not a lag",
               {{"axis", -1}, {"window_length", 1}}, plan_diff),
      built_in("broaden", "The maximum over the window that starts at each sample",
               {{"window_length", 50}}, plan_broaden),
      built_in("unwrap", "Adds whole turns, so that no step is larger than pi", {{"axis", -1}},
               plan_unwrap),
  };
}

}  // namespace bifrost::das
