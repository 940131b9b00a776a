#pragma once

#include <bifrost/blocks/pulsar/profile_stack.hpp>

namespace bifrost::detail {

/// The turns by which the pulse drifts later from the start of the stack to its end; 0 unless the
/// data leave no doubt of it.
double find_drift(const ProfileStack& stack);

/// The stack with that drift taken out.
struct AlignedStack {
  AlignedStack(const ProfileStack& stack, double drift);

  std::vector<Profile> stretches;
  Profile total;
  Profile subbands;
};

struct ProfilePeak {
  double snr = 0;
  /// In turns.
  double width = 0;
  double phase = 0;
};
ProfilePeak find_peak(const AlignedStack& stack);

}  // namespace bifrost::detail
