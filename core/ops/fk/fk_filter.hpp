#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// For a block that keeps waves by their direction and speed along a line of sensors. It weights
/// the 2-D transform of each frame, whose ends therefore wrap round. Integers become floats.
struct FkFilterOptions {
  AxisRef space_axis = "locus";
  AxisRef time_axis = "fine_time";
  /// both; or up or down, for the waves that go towards lower or higher indices. What has no
  /// direction is halved, so those two add up to both.
  std::string direction = "both";
  /// In the unit of the space axis a second. What all sensors share is infinitely fast.
  double min_speed = 0;
  std::optional<double> max_speed{};
  /// Beyond each limit, the weight falls to 0 over this share of it.
  double taper = 0.1;
};

void extend(Plan& plan, const FkFilterOptions& options);

}  // namespace bifrost
