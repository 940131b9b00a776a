#pragma once

#include <bifrost/blocks/search/history.hpp>
#include <bifrost/blocks/search/pulse.hpp>

namespace bifrost::detail::search {

/// How far a measurement may look on each side of an event.
constexpr Index margin_for(Index most_width) { return 4 * most_width + 128; }

/// Looks at an event in the spectra themselves, which have the resolution of its track. It finds
/// the best sweep, width and time nearby by direct sums, and whether it is dispersed at all.
Event measure(const Event& event, const History& history, const Geometry& geometry,
              Index most_width);

}  // namespace bifrost::detail::search
