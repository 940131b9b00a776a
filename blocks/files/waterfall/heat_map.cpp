#include <cairo.h>

#include <bifrost/blocks/files/waterfall/heat_map.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <memory>
#include <mutex>
#include <numbers>

namespace bifrost::detail {
namespace {

constexpr int left = 96;
constexpr int top = 68;
constexpr int width = heat_map_width;
constexpr int height = heat_map_height;
constexpr int bar_left = left + width + 24;
constexpr int bar_width = 20;
constexpr int picture_width = bar_left + bar_width + 104;
constexpr int picture_height = top + height + 62;
constexpr std::uint32_t grey = 0x999999;

// From dark blue through green to yellow, growing steadily lighter.
std::uint32_t colour_at(double share) {
  constexpr std::array<std::array<double, 3>, 5> stops{
      {{24, 16, 64}, {46, 78, 140}, {32, 146, 140}, {110, 204, 88}, {254, 240, 70}}};
  const double place = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
  const auto below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  std::uint32_t colour = 0;
  for (std::size_t part = 0; part < 3; ++part) {
    const double level =
        std::lerp(stops[below][part], stops[below + 1][part], place - static_cast<double>(below));
    colour = colour << 8 | static_cast<std::uint32_t>(std::lround(level));
  }
  return colour;
}

// Leaves out the extremes, so that a few bright cells do not hide the rest.
PlotAxis value_range(const HeatMap& map) {
  std::vector<float> finite;
  std::ranges::copy_if(map.values, std::back_inserter(finite),
                       [](float value) { return std::isfinite(value); });
  if (finite.empty()) return {map.value_label, 0, 1};
  const auto quantile = [&](double share) {
    const auto place =
        finite.begin() + static_cast<Index>(share * static_cast<double>(finite.size() - 1));
    std::ranges::nth_element(finite, place);
    return double{*place};
  };
  const double low = quantile(0.005);
  const double middle = quantile(0.5);
  // Noise is to stay dark, and anything well above it is to be bright.
  const double high = std::min(quantile(1), std::max(quantile(0.995), middle + 4 * (middle - low)));
  const double span =
      high > low ? high - low : std::max({quantile(1) - low, std::abs(low) * 1e-3, 1e-30});
  return {map.value_label, low, low + span};
}

class Canvas {
 public:
  Canvas()
      : surface_(cairo_image_surface_create(CAIRO_FORMAT_RGB24, picture_width, picture_height),
                 cairo_surface_destroy),
        pen_(cairo_create(surface_.get()), cairo_destroy) {
    check(cairo_status(pen_.get()));
    cairo_set_source_rgb(pen_.get(), 1, 1, 1);
    cairo_paint(pen_.get());
    cairo_set_source_rgb(pen_.get(), 0.1, 0.1, 0.1);
    cairo_set_line_width(pen_.get(), 1);
    cairo_select_font_face(pen_.get(), "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           CAIRO_FONT_WEIGHT_NORMAL);
  }

  /// Fills a framed box as high as the plot with `colour(x, y)`.
  template <class Colour>
  void panel(int x0, int panel_width, const Colour& colour) {
    cairo_surface_flush(surface_.get());
    unsigned char* pixels = cairo_image_surface_get_data(surface_.get());
    const Index stride = cairo_image_surface_get_stride(surface_.get());
    for (int y = 0; y < height; ++y) {
      auto* row = reinterpret_cast<std::uint32_t*>(pixels + (top + y) * stride) + x0;
      for (int x = 0; x < panel_width; ++x) row[x] = colour(x, y);
    }
    cairo_surface_mark_dirty(surface_.get());
    cairo_rectangle(pen_.get(), x0 - 0.5, top - 0.5, panel_width + 1, height + 1);
    cairo_stroke(pen_.get());
  }

  /// `align` is 0 to start at the point, 0.5 to centre on it and 1 to end there.
  void text(const std::string& words, double x, double y, double align, double size = 13,
            bool upright = false) {
    const std::string safe = printable(words);
    cairo_t* pen = pen_.get();
    cairo_save(pen);
    cairo_set_font_size(pen, size);
    cairo_text_extents_t extents{};
    cairo_text_extents(pen, safe.c_str(), &extents);
    cairo_translate(pen, x, y);
    if (upright) cairo_rotate(pen, -std::numbers::pi / 2);
    cairo_move_to(pen, -align * extents.x_advance, 0.36 * size);
    cairo_show_text(pen, safe.c_str());
    cairo_restore(pen);
  }

  void line(double x, double y, double dx, double dy) {
    cairo_move_to(pen_.get(), dx == 0 ? std::floor(x) + 0.5 : x, dy == 0 ? std::floor(y) + 0.5 : y);
    cairo_rel_line_to(pen_.get(), dx, dy);
    cairo_stroke(pen_.get());
  }

  std::string png() const {
    check(cairo_status(pen_.get()));
    std::string bytes;
    const auto append = [](void* into, const unsigned char* data, unsigned nbyte) {
      static_cast<std::string*>(into)->append(reinterpret_cast<const char*>(data), nbyte);
      return CAIRO_STATUS_SUCCESS;
    };
    check(cairo_surface_write_to_png_stream(surface_.get(), append, &bytes));
    return bytes;
  }

 private:
  static void check(cairo_status_t status) {
    if (status != CAIRO_STATUS_SUCCESS)
      fail("cannot draw the picture: {}", cairo_status_to_string(status));
  }

  std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface_;
  std::unique_ptr<cairo_t, decltype(&cairo_destroy)> pen_;
};

// Visits round values, each with its text and its share of the way from `first` to `last`.
template <class Visit>
void for_each_tick(double first, double last, const Visit& visit) {
  const double span = std::abs(last - first);
  if (!(span > 0) || !std::isfinite(span)) return;
  constexpr int most_ticks = 9;
  double step = std::pow(10, std::floor(std::log10(span / most_ticks)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if (span / step > most_ticks) step *= factor;
  }
  const int ndecimal = std::max(0, static_cast<int>(-std::floor(std::log10(step) + 1e-9)));
  const double lowest = std::ceil(std::min(first, last) / step - 1e-9);
  for (int i = 0; i <= most_ticks; ++i) {
    const double value = (lowest + i) * step + 0.0;
    if (value > std::max(first, last) + 1e-9 * span) break;
    const bool extreme = step >= 1e5 || std::max(std::abs(first), std::abs(last)) < 1e-4;
    visit(extreme ? fmt::format("{:.4g}", value) : fmt::format("{:.{}f}", value, ndecimal),
          (value - first) / (last - first));
  }
}

void draw_axes(Canvas& canvas, const HeatMap& map, const PlotAxis& values) {
  const auto [lowest, highest] = std::minmax(map.columns.first, map.columns.last);
  for_each_tick(lowest, highest, [&](const std::string& text, double share) {
    canvas.line(left + share * (width - 1), top + height, 0, 6);
    canvas.text(text, left + share * width, top + height + 17, 0.5);
  });
  for_each_tick(map.rows.first, map.rows.last, [&](const std::string& text, double share) {
    canvas.line(left, top + share * (height - 1), -6, 0);
    canvas.text(text, left - 10, top + share * height, 1);
  });
  for_each_tick(values.last, values.first, [&](const std::string& text, double share) {
    canvas.line(bar_left + bar_width, top + share * (height - 1), 6, 0);
    canvas.text(text, bar_left + bar_width + 10, top + share * height, 0);
  });
  canvas.text(map.title, left, 22, 0, 18);
  canvas.text(map.subtitle, left, 47, 0);
  canvas.text(map.columns.label, left + width / 2.0, top + height + 43, 0.5, 15);
  canvas.text(map.rows.label, 18, top + height / 2.0, 0.5, 15, true);
  canvas.text(values.label, picture_width - 16, top + height / 2.0, 0.5, 15, true);
}

}  // namespace

std::string draw_png(const HeatMap& map) {
  // Font set-up is not safe from several threads in every build of Cairo.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const PlotAxis values = value_range(map);
  const Index nrow = std::ssize(map.values) / map.ncolumn;
  const bool descending = map.columns.last < map.columns.first;
  Canvas canvas;
  canvas.panel(left, width, [&](Index x, Index y) {
    if (nrow == 0) return grey;
    const Index column =
        (2 * (descending ? width - 1 - x : x) + 1) * map.ncolumn / (Index{2} * width);
    const float value = map.values[(2 * y + 1) * nrow / (Index{2} * height) * map.ncolumn + column];
    return std::isfinite(value) ? colour_at((value - values.first) / (values.last - values.first))
                                : grey;
  });
  canvas.panel(bar_left, bar_width, [](int, int y) { return colour_at(1 - y / (height - 1.0)); });
  draw_axes(canvas, map, values);
  return canvas.png();
}

}  // namespace bifrost::detail
