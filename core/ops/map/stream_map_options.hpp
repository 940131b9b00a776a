#pragma once

#include <bifrost/core/ops/map/map.hpp>

namespace bifrost {

/// For a `map` block. Its code sees one frame at a time, whose number is `_frame`.
struct MapBlockOptions {
  /// The output's type. By default, the first input's.
  std::optional<DType> dtype{};
  /// Numbers, and arrays that are the same for every frame. They are copied, and read-only.
  MapValues constants{};
  /// A name for the index on each axis of a frame.
  std::vector<std::string> axis_names{};
  /// The lengths of an output frame. By default, what the inputs' frames broadcast to.
  std::vector<Index> shape{};
  std::string extra_code{};
  /// What the code calls each input, and the output.
  std::vector<std::string> inputs{"in"};
  std::string output = "out";
};

}  // namespace bifrost
