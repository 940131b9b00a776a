#include <bifrost/blocks/search/history.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail::search {

const float* History::read(Range channels, Range times, Scratch& scratch) const {
  const ArrayView copy = scratch.array("f32", {channels.size(), times.size()});
  const Range held{std::max({times.begin, end_ - capacity_, Index{0}}), std::min(times.end, end_)};
  if (held != times) fill_zero(copy);
  for (Index first = held.begin, count = 0; first < held.end; first += count) {
    count = std::min(held.end - first, capacity_ - first % capacity_);
    strided_copy(view(first, count).slice(0, channels.begin, channels.end),
                 copy.slice(1, first - times.begin, first - times.begin + count));
  }
  return pointer_to<float>(copy);
}

}  // namespace bifrost::detail::search
