#pragma once

#include <bifrost/core/array/shape.hpp>
#include <iterator>
#include <vector>

namespace bifrost::detail::net {

/// Adds to ranges that are kept in order, and joined where they touch. If it overlaps one of them,
/// it changes nothing and returns false.
inline bool add_range(std::vector<Range>& ranges, Range added) {
  auto after = std::ranges::upper_bound(ranges, added.begin, {}, &Range::end);
  if (after != ranges.end() && after->begin < added.end) return false;
  if (after != ranges.end() && after->begin == added.end) {
    added.end = after->end;
    after = ranges.erase(after);
  }
  if (after != ranges.begin() && std::prev(after)->end == added.begin) {
    std::prev(after)->end = added.end;
  } else {
    ranges.insert(after, added);
  }
  return true;
}

}  // namespace bifrost::detail::net
