#pragma once

#include <bifrost/core/array/gap.hpp>

namespace bifrost::detail {

/// Appends the part of `gap` that lies in `range` on `axis`, joined to the last gap if it can be.
void append_gap(std::vector<Gap>& gaps, const Gap& gap, int axis, Range range);

/// The gaps of a long recording, of which those in some frames are found without seeing all.
class GapList {
 public:
  GapList() = default;
  GapList(std::vector<Gap> gaps, int frame_axis);

  void collect(Range frames, std::vector<Gap>& gaps) const;

 private:
  /// By their first frames.
  std::vector<Gap> gaps_;
  /// The furthest frame that each, or any before it, reaches.
  std::vector<Index> reaches_;
  int frame_axis_ = 0;
};

}  // namespace bifrost::detail
