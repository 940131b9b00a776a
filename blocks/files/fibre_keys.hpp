#pragma once

// The keys of a recording from a fibre, whose axes are time and locus.
namespace bifrost::detail {

inline constexpr const char* gauge_length_key = "gauge_length_m";
/// A position for each locus, in metres, where a calibration gives those.
inline constexpr const char* locus_positions_key = "locus_positions_m";

}  // namespace bifrost::detail
