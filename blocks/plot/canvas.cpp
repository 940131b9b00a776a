#include <cairo.h>

#include <bifrost/blocks/plot/canvas.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <numbers>

namespace bifrost::detail {
namespace {

constexpr std::uint32_t grey = 0x999999;

std::mutex canvas_mutex;

void check(cairo_status_t status) {
  if (status != CAIRO_STATUS_SUCCESS)
    fail("cannot draw the picture: {}", cairo_status_to_string(status));
}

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

// Visits round values, each with its text and its share of the way from `first` to `last`.
template <class Visit>
void for_each_tick(double first, double last, int most_ticks, const Visit& visit) {
  const double span = std::abs(last - first);
  if (!(span > 0) || !std::isfinite(span)) return;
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

Canvas::Point place_of(const Panel& panel, Canvas::Point point) {
  const auto share = [](const PlotAxis& axis, double value) {
    return axis.last == axis.first ? 0.5 : (value - axis.first) / (axis.last - axis.first);
  };
  return {panel.x + share(panel.across, point.x) * panel.width,
          panel.y + (1 - share(panel.up, point.y)) * panel.height};
}

int most_ticks_in(int npixel, int spacing) { return std::clamp(npixel / spacing, 4, 9); }

}  // namespace

PlotAxis range_of(std::span<const float> values, std::string label) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (high < low) return {std::move(label), 0, 1};
  const double room = high > low ? 0.06 * (high - low) : std::max(1.0, std::abs(low) * 1e-3);
  return {std::move(label), low - room, high + room};
}

PlotAxis shades_for(std::span<const float> values, std::string label) {
  std::vector<float> finite;
  std::ranges::copy_if(values, std::back_inserter(finite),
                       [](float value) { return std::isfinite(value); });
  if (finite.empty()) return {std::move(label), 0, 1};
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
  return {std::move(label), low, low + span};
}

Canvas::Canvas(int width, int height)
    : turn_(canvas_mutex),
      surface_(cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height),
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

void Canvas::text(const std::string& words, double x, double y, double align, double size,
                  bool upright) {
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

void Canvas::line(double x, double y, double dx, double dy) {
  cairo_move_to(pen_.get(), dx == 0 ? std::floor(x) + 0.5 : x, dy == 0 ? std::floor(y) + 0.5 : y);
  cairo_rel_line_to(pen_.get(), dx, dy);
  cairo_stroke(pen_.get());
}

void Canvas::heading(const std::string& title, const std::string& subtitle) {
  text(title, left, 22, 0, 18);
  text(subtitle, left, 47, 0);
}

void Canvas::frame(const Panel& panel) {
  cairo_rectangle(pen_.get(), panel.x - 0.5, panel.y - 0.5, panel.width + 1, panel.height + 1);
  cairo_stroke(pen_.get());
  const int bottom = panel.y + panel.height;
  if (!panel.across.label.empty()) {
    for_each_tick(panel.across.first, panel.across.last, most_ticks_in(panel.width, 56),
                  [&](const std::string& number, double share) {
                    line(panel.x + share * (panel.width - 1), bottom, 0, 6);
                    text(number, panel.x + share * panel.width, bottom + 17, 0.5);
                  });
    text(panel.across.label, panel.x + panel.width / 2.0, bottom + 43, 0.5, 15);
  }
  if (panel.up.label.empty()) return;
  for_each_tick(panel.up.last, panel.up.first, most_ticks_in(panel.height, 32),
                [&](const std::string& number, double share) {
                  line(panel.x, panel.y + share * (panel.height - 1), -6, 0);
                  text(number, panel.x - 10, panel.y + share * panel.height, 1);
                });
  text(panel.up.label, panel.x == left ? 18 : panel.x - 58, panel.y + panel.height / 2.0, 0.5, 15,
       true);
}

template <class Colour>
void Canvas::fill(const Panel& panel, const Colour& colour) {
  cairo_surface_flush(surface_.get());
  unsigned char* pixels = cairo_image_surface_get_data(surface_.get());
  const Index stride = cairo_image_surface_get_stride(surface_.get());
  for (int y = 0; y < panel.height; ++y) {
    auto* row = reinterpret_cast<std::uint32_t*>(pixels + (panel.y + y) * stride) + panel.x;
    for (int x = 0; x < panel.width; ++x) row[x] = colour(x, y);
  }
  cairo_surface_mark_dirty(surface_.get());
  frame(panel);
}

void Canvas::image(const Panel& panel, std::span<const float> values, Index ncolumn,
                   const PlotAxis& shades, Order order) {
  const Index nrow = std::ssize(values) / ncolumn;
  std::vector<std::uint32_t> colours(values.size());
  std::ranges::transform(values, colours.begin(), [&](float value) {
    return std::isfinite(value) ? colour_at((value - shades.first) / (shades.last - shades.first))
                                : grey;
  });
  const auto cell = [](Index pixel, Index npixel, Index ncell, bool reversed) {
    return (2 * (reversed ? npixel - 1 - pixel : pixel) + 1) * ncell / (2 * npixel);
  };
  fill(panel, [&](int x, int y) {
    if (nrow == 0) return grey;
    return colours[cell(y, panel.height, nrow, order.rows_rise) * ncolumn +
                   cell(x, panel.width, ncolumn, order.columns_fall)];
  });
}

void Canvas::colour_bar(const Panel& panel, const PlotAxis& shades) {
  const Panel bar{panel.x + panel.width + 24, panel.y, 20, panel.height, {}, {}};
  const int right = bar.x + bar.width;
  fill(bar, [&](int, int y) { return colour_at(1 - y / (bar.height - 1.0)); });
  for_each_tick(shades.last, shades.first, most_ticks_in(bar.height, 32),
                [&](const std::string& number, double share) {
                  line(right, bar.y + share * (bar.height - 1), 6, 0);
                  text(number, right + 10, bar.y + share * bar.height, 0);
                });
  text(shades.label, right + 88, bar.y + bar.height / 2.0, 0.5, 15, true);
}

void Canvas::curve(const Panel& panel, std::span<const Point> points) {
  cairo_t* pen = pen_.get();
  cairo_save(pen);
  cairo_rectangle(pen, panel.x, panel.y, panel.width, panel.height);
  cairo_clip(pen);
  cairo_set_source_rgb(pen, 0.13, 0.27, 0.55);
  cairo_set_line_width(pen, 1.6);
  for (const Point& point : points) {
    const Point place = place_of(panel, point);
    std::isfinite(place.y) ? cairo_line_to(pen, place.x, place.y) : cairo_new_sub_path(pen);
  }
  cairo_stroke(pen);
  cairo_restore(pen);
  frame(panel);
}

void Canvas::steps(const Panel& panel, std::span<const float> values) {
  std::vector<Point> points;
  const double step = (panel.across.last - panel.across.first) / static_cast<double>(values.size());
  double x = panel.across.first;
  for (const float value : values) {
    points.push_back({x, value});
    points.push_back({x += step, value});
  }
  curve(panel, points);
}

void Canvas::mark(const Panel& panel, double x) {
  cairo_save(pen_.get());
  cairo_set_source_rgb(pen_.get(), 0.75, 0.75, 0.75);
  line(place_of(panel, {x, 0}).x, panel.y, 0, panel.height);
  cairo_restore(pen_.get());
}

std::string Canvas::png() const {
  check(cairo_status(pen_.get()));
  std::string bytes;
  const auto append = [](void* into, const unsigned char* data, unsigned nbyte) {
    static_cast<std::string*>(into)->append(reinterpret_cast<const char*>(data), nbyte);
    return CAIRO_STATUS_SUCCESS;
  };
  check(cairo_surface_write_to_png_stream(surface_.get(), append, &bytes));
  return bytes;
}

}  // namespace bifrost::detail
