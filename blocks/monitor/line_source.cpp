#include <bifrost/blocks/monitor/line_source.hpp>
#include <bifrost/core/header/units.hpp>

namespace bifrost::detail::monitor {

bool has_times(const Axis& frames) {
  return frames.scale && is_time_unit(frames.unit) && frames.scale->step > 0;
}

Value::Map describe_stream(const Header& header, Index line_nframe) {
  const Axis& frames = header.axes[header.frame_axis()];
  const Scale times = has_times(frames) ? frames.scale_in("s") : Scale{};
  // In two parts, because one double cannot hold both a date and a short step.
  const Index origin = times.offset.floor();
  const Value& source = find(header.keys, "source_name");
  return {{"sequence", header.name},
          {"source", source.is_text() ? source : ""},
          {"summary", header.summary()},
          {"lines", Value::Map{{"unit", has_times(frames) ? "s" : "frames"},
                               {"origin", origin},
                               {"first", (times.offset - origin).to_double()},
                               {"step", (times.step * line_nframe).to_double()}}}};
}

}  // namespace bifrost::detail::monitor
