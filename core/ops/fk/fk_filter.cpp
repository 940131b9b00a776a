#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/fk/fk_filter.hpp>
#include <bifrost/core/ops/fk/weighting.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost {
namespace {

void check_fk_options(const FkFilterOptions& options) {
  using detail::fail;
  const std::vector<std::string> directions{"both", "up", "down"};
  if (std::ranges::count(directions, options.direction) == 0)
    fail("there is no direction '{}'{}", options.direction,
         detail::suggestion(options.direction, directions));
  const double most = options.max_speed.value_or(std::numeric_limits<double>::max());
  if (!(options.min_speed >= 0 && options.min_speed < most && std::isfinite(most)))
    fail("min_speed must be 0 or more, and max_speed a number above it");
  if (!(options.taper >= 0 && options.taper <= 1))
    fail("the taper is {}, but must be from 0 to 1", options.taper);
}

}  // namespace

void extend(Plan& plan, const FkFilterOptions& options) {
  check_fk_options(options);
  const Header before = plan.header();
  const std::vector<int> axes = detail::fixed_axes(before, {options.space_axis, options.time_axis});
  const Axis& space = before.axes[axes[0]];
  const Axis& time = before.axes[axes[1]];
  std::string limits;
  if (options.min_speed > 0 || options.max_speed) {
    const auto bin_width = [](const Axis& axis) {
      if (!axis.scale)
        detail::fail("the axis '{}' has no scale, so speeds are unknown", axis.label);
      return detail::rate_along(axis, std::nullopt) / static_cast<double>(axis.length);
    };
    limits =
        fmt::format("const float speed = k == 0 ? INFINITY : fabsf(float(f) / k) * float({:a});",
                    bin_width(time) / bin_width(space));
  }
  const auto add_limit = [&](const char* excess, double limit) {
    limits += fmt::format(
        "{{ const float limit = {:a}, excess = {}, width = limit * float({:a});"
        " weight *= excess <= 0 ? 1 : excess >= width ? 0 :"
        " 0.5F + 0.5F * cospif(excess / width); }}",
        limit, excess, options.taper);
  };
  if (options.min_speed > 0) add_limit("limit - speed", options.min_speed);
  if (options.max_speed) add_limit("speed - limit", *options.max_speed);
  // A wave cos(kx + ft) goes towards lower x. The bins at 0 and at Nyquist have no sign.
  const std::string direction =
      options.direction == "both"
          ? "1"
          : fmt::format(
                "k == 0 || f == 0 || 2 * row == {} || 2 * column == {} ? 0.5F : (k > 0) {} (f > 0)",
                space.length, time.length, options.direction == "up" ? "==" : "!=");
  detail::add_full_fft(plan, axes, false);
  detail::add_weighted_inverse(plan, axes[0], axes[1],
                               fmt::format("[&] {{ const int k = 2 * row < {0} ? row : row - {0},"
                                           " f = 2 * column < {1} ? column : column - {1};"
                                           " float weight = {2}; {3} return weight; }}()",
                                           space.length, time.length, direction, limits),
                               !before.dtype.is_complex());
  const DType dtype = plan.header().dtype;
  plan.header() = before;
  plan.header().dtype = dtype;
}

}  // namespace bifrost
