#include <bifrost/blocks/antennas/sky_image.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/plot/canvas.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace {

PlotAxis edges_of(const Axis& axis, std::string label) {
  const Scale scale = axis.scale.value_or(Scale{});
  return {std::move(label), (scale.offset - scale.step / 2).to_double(),
          (scale.at(axis.length) - scale.step / 2).to_double()};
}

std::string caption_of(const SkyImage& image) {
  const Header& header = image.header;
  std::vector<std::string> parts{fmt::format("frame {}", image.frame)};
  if (const Axis& frames = header.axes[0]; frames.scale && is_time_unit(frames.unit)) {
    const Scale times = frames.scale_in("s");
    parts = {fmt::format("{:.4g} s from {} UTC", times.step.to_double(),
                         format_utc(times.at(image.frame)).substr(0, 23))};
  }
  if (const auto band = band_of(header)) {
    const Index nchan = header.axis("freq").length;
    parts.push_back(fmt::format("{:.4g} MHz around {:.6g} MHz",
                                (band->step.abs() * nchan).to_double(),
                                (band->offset + band->step * Rational(nchan - 1, 2)).to_double()));
  }
  if (image.valid_share < 1)
    parts.push_back(fmt::format("{:.3g}% lost", 100 * (1 - image.valid_share)));
  return join(parts);
}

std::vector<float> mean_over_band(const ArrayView& pixels) {
  const Index size = pixels.strides()[1];
  const std::span values = pixels.values<const float>();
  std::vector<float> means(size);
  for (Index i = 0; i < size; ++i) {
    float count = 0;
    for (Index channel = 0; channel < pixels.shape()[1]; ++channel) {
      if (!std::isfinite(values[channel * size + i])) continue;
      means[i] += values[channel * size + i];
      ++count;
    }
    means[i] = count > 0 ? means[i] / count : std::nanf("");
  }
  return means;
}

}  // namespace

std::string png_of(const SkyImage& image) {
  constexpr Index least_side = 512;
  const Header& header = image.header;
  const Axis& columns = header.axis("l");
  const Axis& rows = header.axis("m");
  // No pixel is left out, since a source may have only one.
  const Index zoom = (least_side - 1) / std::max(columns.length, rows.length) + 1;
  const Panel panel{Canvas::left,
                    68,
                    static_cast<int>(zoom * columns.length),
                    static_cast<int>(zoom * rows.length),
                    edges_of(columns, "l, to the east"),
                    edges_of(rows, "m, to the north")};
  const std::vector<float> values = mean_over_band(image.pixels);
  const std::vector<std::string>& names = header.axis("pol").names;
  const PlotAxis shades = range_of(values, names.empty() ? "Brightness" : "Stokes " + names[0]);
  Canvas canvas(std::max<int>(panel.width, least_side) + panel.x + 148,
                panel.y + panel.height + 62);
  canvas.heading(header.name, caption_of(image));
  canvas.image(panel, values, columns.length, shades, {.rows_rise = true});
  canvas.colour_bar(panel, shades);
  return canvas.png();
}

}  // namespace bifrost::detail
