#include <bifrost/blocks/monitor/waterfall.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <cmath>

namespace bifrost::detail::monitor {
namespace {

int column_axis_of(const Header& header, const std::optional<AxisRef>& chosen) {
  if (chosen) {
    const int axis = header.index_of(*chosen);
    if (axis == header.frame_axis())
      fail("axis {} is the frame axis, which the lines follow already", chosen->value().to_json());
    return axis;
  }
  int longest = -1;
  for (int i = 0; i < std::ssize(header.axes); ++i) {
    const Axis& axis = header.axes[i];
    if (axis.length == streamed || axis.length == 1 || axis.label == "pol" ||
        is_time_unit(axis.unit))
      continue;
    if (axis.label == "freq") return i;
    const auto rank = [](const Axis& each) {
      return std::pair(is_frequency_unit(each.unit), each.length);
    };
    if (longest < 0 || rank(axis) > rank(header.axes[longest])) longest = i;
  }
  return longest;
}

// Of four products, the first is a power whichever kind they are, and their mean is none.
Box shown_part(const Header& header, int column_axis) {
  const Box whole = Box::whole(header.shape(1));
  if (!header.has_axis("pol") || header.index_of("pol") == column_axis) return whole;
  return header.axis("pol").length == 4 ? whole.with(header.index_of("pol"), 0, 1) : whole;
}

}  // namespace

LineMaker::LineMaker(const Header& header, const ScopeOptions& options)
    : header_(header),
      frame_axis_(header.frame_axis()),
      column_axis_(column_axis_of(header, options.axis)),
      shown_(shown_part(header, column_axis_)),
      nchan_(column_axis_ < 0 ? 1 : header.axes[column_axis_].length),
      column_nchan_(divide_up(nchan_, most_ncolumn)),
      squares_(options.power || header.dtype.is_complex()),
      line_nframe_(options.line_nframe.value_or(1)),
      sums_(nchan_),
      weights_(divide_up(nchan_, column_nchan_)),
      line_(weights_.size()) {
  constexpr Index fewest_nline = 16;
  if (!has_times(header.axes[frame_axis_])) return;
  const double step_s = header.axes[frame_axis_].scale_in("s").step.to_double();
  const auto nframe =
      static_cast<Index>(std::clamp(std::round(options.seconds / step_s), 1.0, 1e17));
  line_nframe_ = options.line_nframe.value_or(divide_up(nframe, most_nline));
  nline_ = std::clamp(divide_up(nframe, line_nframe_), fewest_nline, most_nline);
}

Value::Map LineMaker::description() const {
  const Axis channels = column_axis_ < 0 ? Axis{} : header_.axes[column_axis_];
  const bool is_scaled = channels.scale && channels.scale->step != 0;
  const Scale band = is_scaled ? *channels.scale : Scale{};
  Value::Map map = describe_stream(header_, line_nframe_);
  map.insert({{"quantity", squares_ ? "power" : "value"},
              {"first_product_only", shown_ != Box::whole(header_.shape(1))},
              {"ncolumn", ncolumn()},
              {"nline", nline_},
              {"channels", Value::Map{{"label", channels.label},
                                      {"unit", is_scaled ? channels.unit : ""},
                                      {"first", band.offset.to_double()},
                                      {"step", band.step.to_double()},
                                      {"count", nchan_},
                                      {"per_column", column_nchan_}}}});
  return map;
}

Range LineMaker::channels_of(Index column) const {
  return {column * column_nchan_, std::min(nchan_, (column + 1) * column_nchan_)};
}

void LineMaker::add_values(const ArrayView& values, Index first_channel) {
  constexpr Index tile_size = 1 << 15;
  const Shape& shape = values.shape();
  if (values.size() > tile_size) {
    const auto axis = static_cast<int>(
        std::ranges::find_if(shape, [](Index length) { return length > 1; }) - shape.begin());
    const Index half = shape[axis] / 2;
    add_values(values.slice(axis, 0, half), first_channel);
    add_values(values.slice(axis, half, shape[axis]),
               first_channel + (axis == column_axis_ ? half : 0));
    return;
  }
  Scratch scratch;
  const DType wide = DType("f32").with_complex(values.dtype().is_complex());
  const std::span numbers =
      converted(values, wide, natural_order(values.rank()), scratch).values<const float>();
  const Index nchan = column_axis_ < 0 ? 1 : shape[column_axis_];
  Index run = wide.ncomponent();
  for (int axis = column_axis_ + 1; axis < shape.rank(); ++axis) run *= shape[axis];
  double* sums = &sums_[first_channel];
  const auto add_all = [&](const auto& term) {
    for (const float* next = numbers.data(); next != numbers.data() + numbers.size();) {
      for (Index channel = 0; channel < nchan; ++channel) {
        double sum = 0;
        for (const float* end = next + run; next != end; ++next) sum += term(*next);
        sums[channel] += sum;
      }
    }
  };
  squares_ ? add_all([](double value) { return value * value; })
           : add_all([](double value) { return value; });
}

void LineMaker::finish_line() {
  const Index channel_size = shown_.extent.product() / nchan_;
  for (Index column = 0; column < ncolumn(); ++column) {
    const Range channels = channels_of(column);
    double sum = 0;
    for (Index channel = channels.begin; channel < channels.end; ++channel)
      sum += std::exchange(sums_[channel], 0);
    const double nframe = std::exchange(weights_[column], 0);
    const auto mean =
        static_cast<float>(sum / nframe / static_cast<double>(channel_size * channels.size()));
    line_[column] = nframe > 1e-6 * static_cast<double>(line_nframe_) && std::isfinite(mean)
                        ? mean
                        : std::nanf("");
  }
}

void LineMaker::add(const ReadGulp& gulp, bool is_lost, Give give) {
  const Index end = gulp.first_frame() + gulp.nframe();
  for (Index first = gulp.first_frame(); first < end;) {
    const Index count = std::min(end - first, line_nframe_ - first % line_nframe_);
    if (!is_lost)
      add_values(gulp.data().window(shown_.with(frame_axis_, first - gulp.first_frame(), count)),
                 0);
    for (Index column = 0; column < ncolumn() && !is_lost; ++column) {
      double valid = 1;
      if (!gulp.gaps().empty()) {
        const Box frames = shown_.with(frame_axis_, first, count);
        const Range channels = channels_of(column);
        valid -= missing_share(
            gulp.gaps(),
            column_axis_ < 0 ? frames : frames.with(column_axis_, channels.begin, channels.size()));
      }
      weights_[column] += valid * static_cast<double>(count);
    }
    first += count;
    if (first % line_nframe_ != 0) continue;
    finish_line();
    give(line_);
  }
}

}  // namespace bifrost::detail::monitor
