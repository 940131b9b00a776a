#include <bifrost/blocks/files/waterfall/heat_map.hpp>

namespace bifrost::detail {

std::string draw_png(const HeatMap& map) {
  const auto [lowest, highest] = std::minmax(map.columns.first, map.columns.last);
  const Panel panel{Canvas::left,
                    68,
                    heat_map_width,
                    heat_map_height,
                    {map.columns.label, lowest, highest},
                    {map.rows.label, map.rows.last, map.rows.first}};
  const PlotAxis shades = shades_for(map.values, map.value_label);
  Canvas canvas(panel.x + panel.width + 148, panel.y + panel.height + 62);
  canvas.heading(map.title, map.subtitle);
  canvas.image(panel, map.values, map.ncolumn, shades,
               {.columns_fall = map.columns.last < map.columns.first});
  canvas.colour_bar(panel, shades);
  return canvas.png();
}

}  // namespace bifrost::detail
