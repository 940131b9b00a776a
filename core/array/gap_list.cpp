#include <bifrost/core/array/gap_list.hpp>

namespace bifrost::detail {

void append_gap(std::vector<Gap>& gaps, const Gap& gap, int axis, Range range) {
  const Index begin = std::max(range.begin, gap.box.begin[axis]);
  const Index end = std::min(range.end, gap.box.end(axis));
  if (end <= begin || gap.box.extent.product() == 0) return;
  const Box box = gap.box.with(axis, begin, end - begin);
  if (!gaps.empty()) {
    Gap& last = gaps.back();
    if (last.box == box) {
      last.missing = std::min(1.0, last.missing + gap.missing);
      return;
    }
    if (last.missing == gap.missing && last.box.end(axis) == begin &&
        last.box.with(axis, begin, end - begin) == box) {
      last.box.extent[axis] += end - begin;
      return;
    }
  }
  gaps.push_back({box, gap.missing});
}

GapList::GapList(std::vector<Gap> gaps, int frame_axis)
    : gaps_(std::move(gaps)), frame_axis_(frame_axis) {
  const auto first_frame = [&](const Gap& gap) { return gap.box.begin[frame_axis]; };
  if (!std::ranges::is_sorted(gaps_, {}, first_frame)) std::ranges::sort(gaps_, {}, first_frame);
  reaches_.reserve(gaps_.size());
  Index reach = 0;
  for (const Gap& gap : gaps_) reaches_.push_back(reach = std::max(reach, gap.box.end(frame_axis)));
}

void GapList::collect(Range frames, std::vector<Gap>& gaps) const {
  const auto first = std::ranges::upper_bound(reaches_, frames.begin) - reaches_.begin();
  for (const Gap& gap : std::span(gaps_).subspan(first)) {
    if (gap.box.begin[frame_axis_] >= frames.end) break;
    append_gap(gaps, gap, frame_axis_, frames);
  }
}

}  // namespace bifrost::detail
