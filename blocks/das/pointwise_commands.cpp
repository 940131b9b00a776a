#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/functions/statistics.hpp>

namespace bifrost::das {
namespace {

using detail::fail;

Field as_floating(const Call& call) {
  return call.inputs[0].with(call.inputs[0].dtype.as_floating());
}

// A function with one formula for complex numbers, and another for real ones.
Command unary(std::string name, std::string summary, const char* of_complex, const char* of_real,
              bool gives_real) {
  return built_in(std::move(name), std::move(summary), {}, [=](const Call& call) {
    const Field x = as_floating(call);
    return mapped(x.with(gives_real ? x.dtype.as_real() : x.dtype),
                  x.dtype.is_complex() ? of_complex : of_real);
  });
}

Step plan_linear(const Call& call) {
  const Field y = as_floating(call);
  return mapped(y, fmt::format("y = {} * y_type(x) + {}", literal(call.number("m"), y.dtype),
                               literal(call.number("c"), y.dtype)));
}

Step plan_threshold(const Call& call, std::string_view replacement) {
  const Field y = as_floating(call);
  require_real(y);
  return mapped(
      y, fmt::format("y = x {} {} ? {} : y_type(x)", call.text("direction") == ">" ? ">" : "<",
                     literal(call.number("threshold"), y.dtype),
                     literal(call.number(replacement), y.dtype)));
}

Step plan_rescale(const Call& call) {
  for (const Field& input : call.inputs) require_real(input);
  const auto compute = [](std::span<const ArrayView> inputs, const ArrayView& out) {
    Scratch scratch(out.space());
    const ArrayView low = scratch.array(out.dtype(), {1, 1}).relabelled(out.space());
    const ArrayView high = scratch.array(out.dtype(), {1, 1}).relabelled(out.space());
    statistic(Statistic::min, inputs.back(), low, {.keepdims = true});
    statistic(Statistic::max, inputs.back(), high, {.keepdims = true});
    map("y = (x - low) / (high - low)",
        {{"x", inputs[0]}, {"low", low}, {"high", high}, {"y", out}});
  };
  return {as_floating(call), compute};
}

// A flat value goes along the other's columns, as in NumPy, unless it fits only its rows or has
// its loci.
Field lined_up(Field field, const Field& other) {
  const bool has_its_loci = field.rows.kind == Dimension::Kind::depth &&
                            other.rows.kind == field.rows.kind &&
                            field.rows.length == other.rows.length;
  if (field.is_flat && !other.is_flat && field.rows.length == other.columns.length && !has_its_loci)
    std::swap(field.rows, field.columns);
  return field;
}

std::string shown(const Field& field) {
  return field.is_flat ? Shape{field.rows.length}.to_string() : field.shape().to_string();
}

// `code` gives `y` of `x` and `g`, which have the type of `y`, but are real if their inputs are.
Step combined(const Call& call, const Field& g, const std::string& code) {
  const Field x = lined_up(call.inputs[0], call.inputs[1]);
  Field y = x;
  y.is_flat = x.is_flat && g.is_flat;
  for (const int axis : {0, 1}) {
    const Index own = x.along(axis).length;
    const Index other = g.along(axis).length;
    if (own != other && own != 1 && other != 1)
      fail("the shapes {} and {} do not broadcast", shown(call.inputs[0]), shown(call.inputs[1]));
    if (own == 1 && other != 1) y.along(axis) = g.along(axis);
  }
  const int nbit =
      std::max(x.dtype.as_floating().component_nbit(), g.dtype.as_floating().component_nbit());
  y.dtype = {DType::Kind::floating, nbit, x.dtype.is_complex() || g.dtype.is_complex()};
  const auto type_of = [&](const Field& input) {
    return input.dtype.is_complex() ? "y_type" : nbit == 64 ? "double" : "float";
  };
  const std::string statements =
      fmt::format("const {} x = first; const {} g = second; {}", type_of(x), type_of(g), code);
  return {y, [statements, x = x.shape(), g = g.shape()](std::span<const ArrayView> in,
                                                        const ArrayView& out) {
            map(statements, {{"first", in[0].reinterpreted(in[0].dtype(), x)},
                             {"second", in[1].reinterpreted(in[1].dtype(), g)},
                             {"y", out}});
          }};
}

Field gathered(const Call& call) { return lined_up(call.inputs[1], call.inputs[0]); }

Step plan_multiply(const Call& call) {
  const Field& x = call.inputs[0];
  Field g = gathered(call);
  if (call.has("axis") && x.shape() != call.inputs[1].shape()) {
    const int axis = call.axis();
    if (g.shape().product() != x.along(axis).length) {
      fail("axis {} has {} entries, but the gathered input has {} numbers", axis,
           x.along(axis).length, g.shape().product());
    }
    g.rows = g.columns = {};
    g.along(axis) = x.along(axis);
    g.is_flat = x.is_flat;
  }
  return combined(call, g, "y = x * g");
}

Step plan_deconvolve(const Call& call) {
  const Field g = gathered(call);
  return combined(
      call, g,
      fmt::format("y = x * {} / ({} + {:a})", g.dtype.is_complex() ? "g.conj()" : "g",
                  g.dtype.is_complex() ? "g.mag2()" : "g * g", call.number("tolerance")));
}

}  // namespace

std::vector<Command> pointwise_commands() {
  return {
      unary("abs", "The modulus", "y = x.abs()", "y = fabs(y_type(x))", true),
      unary("angle", "The phase, in radians", "y = x.phase()", "y = atan2(y_type(0), y_type(x))",
            true),
      unary("conj", "The complex conjugate", "y = x.conj()", "y = x", false),
      unary("real", "The real part", "y = x.real", "y = x", true),
      built_in("lin_transform", "`m * x + c`", {{"m", 1}, {"c", 0}}, plan_linear),
      unfused(built_in("rescale",
                       "Maps the extremes of the gathered input, or else its own, to 0 and 1", {},
                       plan_rescale, 0, 1)),
      built_in("soft_threshold",
               "Clamps what is above the threshold, or for any direction but `>` below it",
               {{"threshold", 0}, {"direction", ">"}},
               [](const Call& call) { return plan_threshold(call, "threshold"); }),
      built_in("hard_threshold", "Replaces the same with `value`",
               {{"threshold", 0}, {"value", 0}, {"direction", ">"}},
               [](const Call& call) { return plan_threshold(call, "value"); }),
      built_in(
          "add", "`x + g`, broadcast", {},
          [](const Call& call) { return combined(call, gathered(call), "y = x + g"); }, 1, 1),
      built_in("multiply",
               "`x * g`, broadcast; or with an axis, each entry along it times that of `g`",
               {{"axis"}}, plan_multiply, 1, 1),
      built_in("deconvolve", "`x * conj(g) / (g * conj(g) + tolerance)`", {{"tolerance", 1e-6}},
               plan_deconvolve, 1, 1),
  };
}

}  // namespace bifrost::das
