#pragma once

#include <bifrost/blocks/search/history.hpp>
#include <bifrost/blocks/search/pulse.hpp>

namespace bifrost::detail::search {

struct Verdict {
  /// What is left of its S/N without the subbands in which it crosses interference.
  double snr = 0;
  bool is_interference = false;
  /// That of the first undispersed burst that it crosses, if there is one.
  std::optional<Footprint> burst{};
};

/// Asks whether undispersed bursts explain an event. The track is in samples of the history, and
/// `sums` has each channel's sum along it.
Verdict judge(const Track& track, std::vector<double> sums, double noise, const History& history,
              const Geometry& geometry);

}  // namespace bifrost::detail::search
