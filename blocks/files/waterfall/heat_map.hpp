#pragma once

#include <bifrost/blocks/plot/canvas.hpp>

namespace bifrost::detail {

struct HeatMap {
  std::string title;
  std::string subtitle;
  /// From the first cell to the last. They are drawn rising to the right, and from the top down.
  PlotAxis columns;
  PlotAxis rows;
  std::string value_label;
  Index ncolumn = 0;
  /// Row by row. Those that are not finite are drawn grey.
  std::vector<float> values;
};

/// The pixels that the cells share. More cells than this cannot all be seen.
inline constexpr Index heat_map_width = 1024;
inline constexpr Index heat_map_height = 512;

/// The bytes of a PNG file.
std::string draw_png(const HeatMap& map);

}  // namespace bifrost::detail
