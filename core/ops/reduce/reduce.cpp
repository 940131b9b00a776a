#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/detect/detect.hpp>
#include <bifrost/core/ops/reduce/accumulate.hpp>
#include <bifrost/core/ops/reduce/fold_stage.hpp>
#include <bifrost/core/ops/reduce/reduce.hpp>
#include <bifrost/core/ops/reduce/scrunch.hpp>
#include <bit>
#include <cmath>

namespace bifrost {
namespace {

using detail::Combine;
using detail::fail;
using detail::Fold;

constexpr Index largest_factor = Index{1} << 40;

bool is_marked_at_centre(const Axis& axis) {
  return is_frequency_unit(axis.unit) || axis.label == "freq" || axis.label == "dispersion";
}

// Single precision sums this many terms, in runs, to about one part in 100,000.
constexpr Index longest_single_sum = Index{1} << 22;

void add_fold(Plan& plan, DType working_type, DType result_type, const Fold& fold) {
  Header& header = plan.header();
  Axis& axis = header.axes[fold.axis];
  if (axis.scale) {
    if (is_marked_at_centre(axis))
      axis.scale->offset += axis.scale->step * Rational(fold.factor - 1, 2);
    axis.scale->step *= fold.factor;
  }
  if (fold.factor > 1) axis.names.clear();
  if (axis.length == streamed) {
    header.gulp_nframe = detail::divide_up(header.gulp_nframe, fold.factor);
  } else {
    axis.length /= fold.factor;
  }
  if (fold.how == Combine::sum && fold.factor > longest_single_sum)
    working_type = working_type.with_nbit(64);
  plan.add_stage(std::make_unique<detail::FoldStage>(working_type, fold));
  if (result_type != working_type) plan.add_stage(detail::conversion_stage(result_type));
  header.dtype = result_type;
}

void check_factor(std::string_view name, Index factor) {
  if (factor < 1 || factor > largest_factor) {
    fail("{} is {}, but must be from 1 to {}", name, factor, largest_factor);
  }
}

int bits_of_sum(DType dtype, Index count) {
  return dtype.component_nbit() +
         static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
}

// Sums frames in a type that keeps integers exact, and converts the result to `dtype`.
void add_frame_sum(Plan& plan, Index count, double divisor, DType dtype) {
  const Header& header = plan.header();
  if (header.axes.empty()) fail("there is no axis to sum over");
  const bool is_stream = std::ranges::count(header.shape(), streamed) > 0;
  // Two more bits keep a mean's distance from a tie.
  const int needed_nbit = bits_of_sum(header.dtype, count) + (divisor == 1 ? 0 : 2);
  const bool wide =
      header.dtype.is_floating() ? header.dtype.component_nbit() == 64 : needed_nbit > 24;
  const DType working(DType::Kind::floating, wide || dtype.as_real() == DType("f64") ? 64 : 32,
                      dtype.is_complex());
  add_fold(plan, working, dtype,
           {is_stream ? header.frame_axis() : 0, count, Combine::sum, divisor});
}

void note_longer_integration(Header& header, Index factor) {
  const Value& count = find(header.keys, detail::integration_key);
  if (Index product = 0;
      count.is_integer() && !__builtin_mul_overflow(count.as_integer(), factor, &product))
    header.keys[detail::integration_key] = product;
}

}  // namespace

void extend(Plan& plan, const ReduceOptions& options) {
  const Header& header = plan.header();
  const int position = header.index_of(options.axis);
  const Axis axis = header.axes[position];
  if (axis.length == streamed && !options.factor) {
    fail("axis '{}' is the frame axis, so it needs a factor", axis.label);
  }
  Fold fold{position, options.factor.value_or(axis.length)};
  check_factor("the factor", fold.factor);
  if (axis.length != streamed && axis.length % fold.factor != 0) {
    fail("the factor {} does not divide the length {} of axis '{}'", fold.factor, axis.length,
         axis.label);
  }
  std::string op = detail::lower_case(options.op);
  if (op.starts_with("pwr")) {
    op.erase(0, 3);
    extend(plan, DetectOptions{});
  }
  if (op == "mean") {
    fold.divisor = static_cast<double>(fold.factor);
  } else if (op == "stderr") {
    fold.divisor = std::sqrt(static_cast<double>(fold.factor));
  } else if (op == "min" || op == "max") {
    if (header.dtype.is_complex()) fail("complex numbers have no {0}: use pwr{0}", op);
    fold.how = op == "min" ? Combine::min : Combine::max;
  } else if (op != "sum") {
    fail("there is no op '{}': use sum, mean, min, max or stderr, or one of them after pwr",
         options.op);
  }
  if (op == "sum") note_longer_integration(plan.header(), fold.factor);
  add_fold(plan, header.dtype.as_floating(), header.dtype.as_floating(), fold);
}

void extend(Plan& plan, const AccumulateOptions& options) {
  check_factor("nframe", options.nframe);
  const DType input = plan.header().dtype;
  DType dtype = input.as_floating();
  if (options.dtype) {
    if (options.dtype->is_complex() && !input.is_complex()) {
      fail("the input is {}, which is real, but {} is complex", input.name(),
           options.dtype->name());
    }
    dtype = options.dtype->with_complex(input.is_complex());
  } else if (!input.is_floating()) {
    dtype = input.with_nbit(bits_of_sum(input, options.nframe) <= 32 ? 32 : 64);
  }
  note_longer_integration(plan.header(), options.nframe);
  add_frame_sum(plan, options.nframe, 1, dtype);
}

void extend(Plan& plan, const ScrunchOptions& options) {
  check_factor("the factor", options.factor);
  add_frame_sum(plan, options.factor, static_cast<double>(options.factor), plan.header().dtype);
}

}  // namespace bifrost
