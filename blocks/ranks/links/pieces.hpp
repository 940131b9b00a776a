#pragma once

#include <bifrost/core/header/header.hpp>

// The headers of a stream's pieces along one axis.
namespace bifrost::detail::ranks {

/// Piece `index` of `count`, whose lengths differ by one at most.
Range share_of(const Header& whole, int axis, Index index, Index count);
Header piece_of(Header whole, int axis, Range share);

/// Throws for the frame axis, and if there is no such axis.
int cutting_axis(const Header& header, const AxisRef& axis);

/// The frame axis's scale, in seconds if it is time.
std::optional<Scale> clock_of(const Header& header);

/// The same length and names, and the same coordinates but for rounding.
bool is_same_part(const Axis& one, const Axis& other);

/// Why two pieces cannot lie side by side along that axis. Empty if they can.
std::string mismatch(const Header& one, const Header& other, int axis);

struct Piece {
  int rank;
  const Header* header;
};

struct Joined {
  Header header;
  /// Where each piece begins on the axis.
  std::vector<Index> places;
};

/// Pieces lie in the order of their coordinates, or else of their ranks. The name and the start are
/// those of `first`, and keys that differ are left out.
Joined joined(const std::vector<Piece>& pieces, const Piece& first, int axis);

}  // namespace bifrost::detail::ranks
