// The commands that pick, move and join values, and change none.

#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/blocks/das/npy_files.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/copy/assign.hpp>
#include <bifrost/core/ops/reverse/reverse.hpp>
#include <bifrost/core/ops/slice/slice.hpp>

namespace bifrost::das {
namespace {

using detail::fail;

/// The entries of an axis that are kept.
struct Pick {
  Index begin;
  Index end;
  Index step = 1;
  /// Whether they are counted from the far end.
  bool reverses = false;
};

Step picked(const Field& x, const std::array<Pick, 2>& picks) {
  Field y = x;
  for (const int axis : {0, 1}) {
    const Pick& pick = picks.at(axis);
    Dimension& dimension = y.along(axis);
    if (pick.reverses) dimension = dimension.part(dimension.length - 1, -1, -1);
    dimension = dimension.part(pick.begin, pick.end, pick.step);
    if (dimension.kind == Dimension::Kind::time) y.sample_rate /= static_cast<double>(pick.step);
  }
  const auto extend_plan = [picks](Plan& plan) {
    for (const int axis : {0, 1}) {
      const Pick& pick = picks.at(axis);
      if (pick.reverses) extend(plan, ReverseOptions{{1 + axis}});
      extend(plan, SliceOptions{1 + axis, pick.begin, pick.end, pick.step});
    }
  };
  return {.result = y, .extend = extend_plan};
}

Step plan_downsample(const Call& call) {
  const Field& x = call.inputs[0];
  return picked(x, {Pick{0, x.rows.length, call.integer("xsample", 1)},
                    Pick{0, x.columns.length, call.integer("tsample", 1)}});
}

Step plan_extract(const Call& call) {
  const Field& x = call.inputs[0];
  const int axis = call.integer("axis") == 0 || x.is_flat ? 0 : 1;
  const Index length = x.along(axis).length;
  const Index index = (call.integer("index", -length, length - 1) + length) % length;
  std::array picks{Pick{0, x.rows.length}, Pick{0, x.columns.length}};
  picks.at(axis) = {index, index + 1};
  Step step = picked(x, picks);
  step.result.is_flat = false;
  return axis == 0 ? as_column(step) : step;
}

Pick window_on(const Call& call, const Dimension& dimension, const std::string& prefix) {
  const auto nearest = [&](const std::string& name, Index otherwise) {
    if (!call.has(name)) return otherwise;
    if (!dimension.coordinates)
      fail("{} is given, but that axis is neither depths nor times", name);
    const auto distance = [bound = call.number(name)](double each) {
      return std::abs(each - bound);
    };
    return std::ranges::min_element(*dimension.coordinates, {}, distance) -
           dimension.coordinates->begin();
  };
  const Pick pick{nearest(prefix + "min", 0), nearest(prefix + "max", dimension.length)};
  if (pick.end > pick.begin) return pick;
  fail("{0}min and {0}max keep nothing of an axis that runs from {1} to {2}", prefix,
       dimension.coordinates->front(), dimension.coordinates->back());
}

Step plan_clip(const Call& call) {
  const Field& x = call.inputs[0];
  const Index side = call.integer("double_ended", -1, 1);
  const Index half = x.rows.length / 2;
  if (side == 0 && half == 0) fail("one locus has no nearer half");
  const Dimension rows = side < 0    ? x.rows
                         : side == 0 ? x.rows.part(0, half)
                                     : x.rows.part(x.rows.length - 1, half - 1, -1);
  Pick depths = window_on(call, rows, "x");
  depths.reverses = side == 1;
  return picked(x, {depths, window_on(call, x.columns, "t")});
}

Step plan_roll(const Call& call) {
  const Field& x = call.inputs[0];
  const int axis = call.axis();
  const Index length = x.along(axis).length;
  if (call.inputs.size() == 1) {
    const Index shift = (call.integer("window_length") % length + length) % length;
    return by_lines(x, axis, [shift, length](const ArrayView& in, const ArrayView& out) {
      assign(out.slice(1, shift, length), in.slice(1, 0, length - shift));
      if (shift > 0) assign(out.slice(1, 0, shift), in.slice(1, length - shift, length));
    });
  }
  require_real(call.inputs[1]);
  const Index nline = x.along(1 - axis).length;
  if (const Index nshift = call.inputs[1].shape().product(); nshift != nline)
    fail("there are {} lines to roll, but {} shifts", nline, nshift);
  return {
      x, [axis, nline](std::span<const ArrayView> in, const ArrayView& out) {
        const Shape order{1 - axis, axis};
        map("const int n = x.shape(1), shift = isfinite(g(i)) ? fmod(double(g(i)), double(n)) : 0;"
            "y = x(i, (t - shift) % n)",
            {{"x", in[0].transposed(order)},
             {"g", in[1].reinterpreted(in[1].dtype(), {nline})},
             {"y", out.transposed(order)}},
            {.axis_names = {"i", "t"}, .shape = out.shape().permuted(order)});
      }};
}

Step plan_gather(const Call& call) {
  Field y = call.inputs[0];
  y.is_flat = false;
  y.columns = {0};
  for (const Field& input : call.inputs) {
    if (input.rows.length != y.rows.length)
      fail("its inputs have {} and {} rows", y.rows.length, input.rows.length);
    y.columns.length += input.columns.length;
    if (input.dtype == y.dtype) continue;
    const int nbit = std::max(y.dtype.as_floating().component_nbit(),
                              input.dtype.as_floating().component_nbit());
    y.dtype = {DType::Kind::floating, nbit, y.dtype.is_complex() || input.dtype.is_complex()};
  }
  return {y, [](std::span<const ArrayView> inputs, const ArrayView& out) {
            Index first = 0;
            for (const ArrayView& in : inputs) {
              assign(out.slice(1, first, first + in.shape()[1]), in);
              first += in.shape()[1];
            }
          }};
}

Step plan_load(const Call& call) {
  const std::string folder = call.text("directory_out");
  const Array array =
      load_npy(call.out_directory / (folder == "NONE" ? "" : folder) / call.text("filename"));
  if (array.rank() > 2 || array.size() == 0)
    fail("the file's shape is {}, but it must have numbers, on one or two axes",
         array.shape().to_string());
  const Field& x = call.inputs[0];
  Field y{array.dtype(),
          {array.rank() == 0 ? 1 : array.shape()[0]},
          {array.rank() == 2 ? array.shape()[1] : 1},
          array.rank() < 2,
          x.sample_rate};
  for (const int axis : {0, 1}) {
    if (y.along(axis).length == x.along(axis).length) y.along(axis) = x.along(axis);
  }
  return {y, [array](std::span<const ArrayView> /*inputs*/, const ArrayView& out) {
            assign(out, array.reinterpreted(array.dtype(), out.shape()));
          }};
}

}  // namespace

std::vector<Command> arranging_commands() {
  return {
      built_in("extract", "One row for axis 0, and otherwise one column, as a column",
               {{"index", 0}, {"axis", 1}}, plan_extract),
      built_in("gather", "Joins the columns of all its inputs, in a type that holds them", {},
               plan_gather, 1, std::numeric_limits<int>::max()),
      built_in("downsample", "Every so many loci and samples, unfiltered",
               {{"xsample", 1}, {"tsample", 1}}, plan_downsample),
      built_in(
          "clip",
          "The window between the nearest depths and times, without its upper bounds. "
          "`double_ended` first "
          "keeps the near half (0), or the far half reversed (1). It writes the window if it has a "
          "directory",
          {{"xmin"}, {"xmax"}, {"tmin"}, {"tmax"}, {"double_ended", -1}, {"directory_out", "NONE"}},
          plan_clip),
      built_in("roll", "A circular shift; with a gathered input, by its own amount for each line",
               {{"axis", 1}, {"window_length", 1}}, plan_roll, 0, 1),
      unfused(built_in(
          "data_load",
          "The array in a `.npy` file, which is read before the run, within the output folder",
          {{"directory_out", "NONE"}, {"filename"}}, plan_load)),
  };
}

}  // namespace bifrost::das
