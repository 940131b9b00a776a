#pragma once

#include <bifrost/blocks/search/history.hpp>
#include <bifrost/blocks/search/pulse.hpp>

namespace bifrost::detail::search {

/// Looks at an event in the spectra themselves, which have the resolution of its track. It finds
/// the best sweep, width and time nearby by direct sums, and whether it is dispersed at all.
Event measure(const Event& event, const History& history, const Geometry& geometry, Index margin);

}  // namespace bifrost::detail::search
