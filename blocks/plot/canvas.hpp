#pragma once

#include <bifrost/core/array/shape.hpp>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

struct _cairo;
struct _cairo_surface;

namespace bifrost::detail {

struct PlotAxis {
  /// An axis without a label has no numbers either.
  std::string label;
  /// The coordinates at the left or bottom edge, and at the other.
  double first = 0;
  double last = 1;
};

/// A framed part of a picture, in pixels from its top left.
struct Panel {
  int x;
  int y;
  int width;
  int height;
  PlotAxis across;
  PlotAxis up;
};

/// An axis with room for the finite values.
PlotAxis range_of(std::span<const float> values, std::string label);
/// One for colours, in which noise stays dark and a few bright cells do not hide the rest.
PlotAxis shades_for(std::span<const float> values, std::string label);

/// A picture. Only one exists at a time, because font set-up is not safe from several threads in
/// every build of Cairo.
class Canvas {
 public:
  /// Where a panel must start for its numbers and label to fit.
  static constexpr int left = 96;

  Canvas(int width, int height);

  void heading(const std::string& title, const std::string& subtitle);

  struct Order {
    bool columns_fall = false;
    bool rows_rise = false;
  };
  /// Values are row by row, by default from the top left. Those that are not finite are grey.
  void image(const Panel& panel, std::span<const float> values, Index ncolumn,
             const PlotAxis& shades, Order order);
  /// To the right of a panel.
  void colour_bar(const Panel& panel, const PlotAxis& shades);

  struct Point {
    double x;
    double y;
  };
  /// It breaks where a point is not finite.
  void curve(const Panel& panel, std::span<const Point> points);
  /// Values that share the width of the panel.
  void steps(const Panel& panel, std::span<const float> values);
  /// A faint upright line.
  void mark(const Panel& panel, double x);

  /// The bytes of a PNG file.
  std::string png() const;

 private:
  template <class Colour>
  void fill(const Panel& panel, const Colour& colour);
  void frame(const Panel& panel);
  /// `align` is 0 to start at the point, 0.5 to centre on it and 1 to end there.
  void text(const std::string& words, double x, double y, double align, double size = 13,
            bool upright = false);
  void line(double x, double y, double dx, double dy);

  std::unique_lock<std::mutex> turn_;
  std::shared_ptr<_cairo_surface> surface_;
  std::shared_ptr<_cairo> pen_;
};

}  // namespace bifrost::detail
