#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/monitor/line_source.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail::monitor {
namespace {

class PictureSource final : public LineSource {
 public:
  explicit PictureSource(const Header& header)
      : layout_(header, {"time", "pol", "freq", "m", "l"}, "a picture"),
        shape_(layout_.header().shape(1)),
        step_(divide_up(std::max(shape_[3], shape_[4]), most_side)),
        width_(divide_up(shape_[4], step_)),
        cells_(width_ * divide_up(shape_[3], step_)) {}

  Index ncolumn() const override { return std::ssize(cells_); }
  Index nline() const override { return 1; }

  Value::Map description() const override {
    const auto cells_along = [&](const Axis& axis) {
      const Scale scale = axis.scale && axis.scale->step != 0 ? *axis.scale : Scale{};
      return Value::Map{{"first", (scale.offset + scale.step * Rational(step_ - 1, 2)).to_double()},
                        {"step", (scale.step * step_).to_double()},
                        {"count", divide_up(axis.length, step_)}};
    };
    const Header& header = layout_.header();
    Value::Map map = describe_stream(header, 1);
    map.insert({{"first_product_only", shape_[1] > 1},
                {"ncolumn", ncolumn()},
                {"nline", 1},
                {"picture", Value::Map{{"l", cells_along(header.axes[4])},
                                       {"m", cells_along(header.axes[3])}}}});
    return map;
  }

  void add(const ReadGulp& gulp, bool is_lost, Give give) override {
    std::vector<Gap> gaps;
    for (const Gap& gap : gulp.gaps()) gaps.push_back({layout_.arrange(gap.box), gap.missing});
    for (Index frame = 0; frame < gulp.nframe(); ++frame) {
      std::vector<float> sums(shape_[3] * shape_[4]);
      float count = 0;
      for (Index channel = 0; channel < shape_[2] && !is_lost; ++channel) {
        const Box plane = Box::whole(shape_).with(0, frame, 1).with(1, 0, 1).with(2, channel, 1);
        if (missing_share(gaps, plane.with(0, gulp.first_frame() + frame, 1)) == 1) continue;
        Scratch scratch;
        const auto values =
            converted(layout_.arrange(gulp.data()).window(plane), "f32", natural_order(5), scratch)
                .values<const float>();
        std::ranges::transform(sums, values, sums.begin(), std::plus());
        ++count;
      }
      // A cell shows the brightest of its pixels, so that no source is lost.
      std::ranges::fill(cells_, std::nanf(""));
      for (Index i = 0; i < std::ssize(sums) && count > 0; ++i) {
        float& cell = cells_[i / shape_[4] / step_ * width_ + i % shape_[4] / step_];
        if (std::isfinite(sums[i])) cell = std::fmax(cell, sums[i] / count);
      }
      give(cells_);
    }
  }

 private:
  static constexpr Index most_side = 512;

  Arrangement layout_;
  Shape shape_;
  /// The pixels across a cell.
  Index step_;
  Index width_;
  std::vector<float> cells_;
};

}  // namespace

std::unique_ptr<LineSource> picture_source(const Header& header) {
  const auto fits = [](const Axis& axis) {
    return axis.length <= 1 || axis.label == "pol" || axis.label == "freq" || axis.label == "m" ||
           axis.label == "l";
  };
  if (header.dtype.is_complex() || !header.has_axis("l") || !header.has_axis("m") ||
      !std::ranges::all_of(header.axes, fits))
    return nullptr;
  return std::make_unique<PictureSource>(header);
}

}  // namespace bifrost::detail::monitor
