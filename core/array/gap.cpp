#include <bifrost/core/array/gap.hpp>

namespace bifrost {

double missing_share(std::span<const Gap> gaps, const Box& box) {
  double total = 0;
  for (const Gap& gap : gaps) {
    double share = gap.missing;
    for (int axis = 0; axis < box.extent.rank() && share > 0; ++axis) {
      const Index common = std::min(gap.box.end(axis), box.end(axis)) -
                           std::max(gap.box.begin[axis], box.begin[axis]);
      share *= common > 0 ? static_cast<double>(common) / static_cast<double>(box.extent[axis]) : 0;
    }
    total += share;
  }
  return std::min(total, 1.0);
}

void detail::append_gap(std::vector<Gap>& gaps, const Gap& gap, int axis, Range range) {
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

}  // namespace bifrost
