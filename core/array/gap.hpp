#pragma once

#include <bifrost/core/array/array.hpp>
#include <span>
#include <vector>

namespace bifrost {

/// A part of a stream whose samples were lost and stand as zeros. A stream without gaps is valid.
struct Gap {
  Box box{};
  /// The share of the samples behind each element that were lost: below 1 after a sum or a
  /// transform. Where gaps overlap, their shares add up.
  double missing = 1;

  bool operator==(const Gap&) const = default;
};

/// The share of the samples behind `box` that were lost.
double missing_share(std::span<const Gap> gaps, const Box& box);

/// For each element of `box`, the share of its samples that were valid: f32, in host memory.
Array valid_shares(std::span<const Gap> gaps, const Box& box);
}  // namespace bifrost
