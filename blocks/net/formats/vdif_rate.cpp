#include <algorithm>
#include <bifrost/blocks/net/formats/vdif_rate.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {
namespace {

// At the start of a second.
constexpr Index most_lost = 64;

}  // namespace

void FrameRate::learn(std::map<Word, std::vector<Index>> frames, Index nthread) {
  if (value_ > 0) return;
  for (auto& [second, numbers] : frames) {
    const auto next = frames.find(second + 1);
    if (next == frames.end() || std::ssize(next->second) < 2 * nthread ||
        std::ranges::min(next->second) > most_lost)
      continue;
    // The highest that has a neighbour, since one that stands alone may be a stray.
    std::ranges::sort(numbers, std::greater());
    const auto last =
        std::ranges::adjacent_find(numbers, [](Index a, Index b) { return a - b <= 4; });
    if (last != numbers.end()) value_ = std::max(value_, *last + 1);
  }
}

Index FrameRate::last_frame_of(Word second) const {
  const auto& [own, top] = tops_.at(second % tops_.size());
  return own == second ? top : -1;
}

void FrameRate::check(Word second, Index frame) {
  auto& [own, top] = tops_.at(second % tops_.size());
  top = std::max(own == second ? top : 0, frame);
  const bool is_new_second = std::exchange(own, second) != second;
  if (!is_new_second || value_ == 0) return;
  // The second before this one may have frames still to come.
  const Index last = last_frame_of(second - 2);
  if (last <= 0 || last + 1 == value_) return;
  // Loss can make it seem lower, so that takes more to believe.
  for (Word back = 3; back <= (last >= value_ ? 3 : 7); ++back) {
    if (last_frame_of(second - back) != last) return;
  }
  warn(
      "VDIF has {} frames a second, not {}, so the latest times are wrong within each second: give "
      "the sample rate",
      last + 1, value_);
  value_ = last + 1;
}

}  // namespace bifrost::detail::net
