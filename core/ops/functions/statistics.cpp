#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/functions/calls.hpp>
#include <bifrost/core/ops/functions/reducers.hpp>
#include <bifrost/core/ops/functions/signature.hpp>
#include <bifrost/core/ops/functions/statistics.hpp>
#include <bifrost/core/ops/map/operands.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost {
namespace {

using detail::Routine;
using detail::standard_reducer;

std::string name_of(Statistic which) {
  constexpr std::array names{"sum",       "product",  "min",          "max",
                             "argmin",    "argmax",   "mean",         "variance",
                             "deviation", "nan_mean", "nan_variance", "nan_deviation"};
  return names.at(static_cast<std::size_t>(which));
}

bool is_any(Statistic which, std::initializer_list<Statistic> choices) {
  return std::ranges::count(choices, which) > 0;
}

bool picks_one(Statistic which) { return which >= Statistic::min && which <= Statistic::argmax; }

// Complex integers have no arithmetic of their own.
DType arithmetic_type(DType stored) {
  return stored.is_complex() ? stored.as_floating() : detail::type_in_map(stored);
}

DType result_type(Statistic which, DType stored) {
  using enum Statistic;
  const DType dtype = arithmetic_type(stored);
  if (is_any(which, {argmin, argmax})) return "i64";
  if (is_any(which, {min, max})) return dtype;
  if (is_any(which, {sum, product})) return dtype.is_floating() ? dtype : detail::wide_type(dtype);
  const DType floating = dtype.is_floating() ? dtype : DType("f64");
  return is_any(which, {mean, nan_mean}) ? floating : floating.as_real();
}

// The mean comes first, since the mean square less the squared mean would cancel.
void add_moments(Routine& routine, Statistic which, DType dtype) {
  using enum Statistic;
  const DType wide = DType("f64").with_complex(dtype.is_complex());
  const bool skips = which >= nan_mean;
  const std::string code =
      fmt::format("const {} value = x; const bool skips = {};", detail::type_in_code(wide),
                  skips ? "_numpy::is_nan(value)" : "false");
  routine.carried = {{"mean", wide}, {"count", "f64"}};
  detail::Sweep& first = routine.passes.emplace_back(code);
  first.reducers = {standard_reducer("sum", "sum", "skips ? 0 : value", wide)};
  if (skips) first.reducers.push_back(standard_reducer("sum", "used", "skips ? 0.0 : 1.0", "f64"));
  first.finish = fmt::format("count = {}; mean = sum / count;", skips ? "used" : "_count");
  if (is_any(which, {mean, nan_mean})) {
    first.finish += "out = mean";
    return;
  }
  routine.passes.push_back(
      {code,
       {standard_reducer("sum", "squares", "skips ? 0 : _numpy::square_of_magnitude(value - mean)",
                         "f64")},
       fmt::format("out = {}(squares / (count > ddof ? count - ddof : {}))",
                   is_any(which, {deviation, nan_deviation}) ? "sqrt" : "", skips ? "NAN" : "0")});
}

Routine routine_for(Statistic which, DType stored) {
  const DType dtype = arithmetic_type(stored);
  Routine routine{name_of(which), {{"x"}, {"ddof"}, {"out", true, true}}};
  if (which >= Statistic::mean) {
    add_moments(routine, which, dtype);
  } else {
    const bool is_place = is_any(which, {Statistic::argmin, Statistic::argmax});
    routine.passes = {{.reducers = {standard_reducer(routine.name, "total", "x", dtype)},
                       .finish = is_place ? "out = total.index" : "out = total"}};
  }
  return routine;
}

void check_not_empty(const Shape& shape, const Over& over) {
  const detail::AxisSet reduced = detail::reduced_axes(over, shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (reduced[axis] && shape[axis] == 0) detail::fail("axis {} has no elements", axis);
  }
}

}  // namespace

void statistic(Statistic which, const ArrayView& in, const ArrayView& out, const Over& over,
               double ddof) {
  detail::concerning(name_of(which), [&] {
    if (picks_one(which)) check_not_empty(in.shape(), over);
    if (result_type(which, in.dtype()).is_complex() && !out.dtype().is_complex())
      detail::fail("the result is complex, but 'out' is {}", out.dtype().name());
    detail::run_reduction(routine_for(which, in.dtype()), {{"x", in.read_only()}, {"ddof", ddof}},
                          {out}, over);
  });
}

Array statistic(Statistic which, const ArrayView& in, const Over& over, double ddof) {
  Array out = detail::concerning(name_of(which), [&] {
    return detail::reduction_results({{"x", in}}, over, {result_type(which, in.dtype())})
        .allocate()[0];
  });
  statistic(which, in, out, over, ddof);
  return out;
}

void softmax(const ArrayView& in, const ArrayView& out, const Over& over) {
  detail::concerning("softmax", [&] {
    const DType dtype = out.dtype();
    if (in.dtype().is_complex() || dtype != dtype.as_floating().as_real())
      detail::fail("it takes real numbers to f32 or f64, not {} to {}", in.dtype().name(),
                   dtype.name());
    if (in.shape() != out.shape())
      detail::fail("'out' has the shape {}, not {}", out.shape().to_string(),
                   in.shape().to_string());
    if (!out.is_writable()) detail::fail("'out' is read-only");
    MapValues values{{"x", in.read_only()}, {"out", out}};
    detail::copy_overlapped_inputs(values, [] { return true; });
    // A CPU is short of time for exponentials, and a GPU of time for memory.
    const bool keeps = !detail::WorkSite(values).on_gpu();
    const std::string term = "exp(out_type(x) - top)";
    const Routine routine{
        .name = "softmax",
        .parameters = {{"x"}, {"out", true}},
        .carried = {{"top", dtype}, {"scale", dtype}},
        .passes = {{"", {standard_reducer("max", "total", "x", dtype)}, "top = total"},
                   {"",
                    {standard_reducer("sum", "total", keeps ? "out = " + term : term, dtype)},
                    "scale = 1 / total"},
                   {fmt::format("out = {} * scale", keeps ? "out" : term)}}};
    detail::run_routine(routine, values, in.shape(), detail::reduced_axes(over, in.rank()));
  });
}

Array softmax(const ArrayView& in, const Over& over) {
  const detail::WorkSite site({{"x", in}});
  Array out =
      Results{{in.dtype().as_floating()}, in.shape(), site.space(), site.gpu()}.allocate()[0];
  softmax(in, out, over);
  return out;
}

}  // namespace bifrost
