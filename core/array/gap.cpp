#include <bifrost/core/array/axis_order.hpp>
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

Array valid_shares(std::span<const Gap> gaps, const Box& box) {
  const Array shares("f32", box.extent);
  const std::span values = shares.values<float>();
  for (const Gap& gap : gaps) {
    Box part = box;
    for (int axis = 0; axis < shares.rank(); ++axis) {
      const Index begin = std::max(gap.box.begin[axis], box.begin[axis]);
      part = part.with(axis, begin - box.begin[axis],
                       std::max<Index>(0, std::min(gap.box.end(axis), box.end(axis)) - begin));
    }
    if (part.extent.product() == 0) continue;
    float* first = &values[detail::offset_of(part.begin, shares.strides())];
    detail::Loops loops(part.extent, shares.strides(), shares.strides());
    const detail::Loops::Loop row = loops.take_innermost();
    loops.run([&](Index offset, Index /*the same*/) {
      for (Index i = 0; i < row.count; ++i)
        first[offset + i * row.to_stride] += static_cast<float>(gap.missing);
    });
  }
  // Parts that add up to the whole may fall short of it by their rounding.
  for (float& value : values) value = value > 1 - 1e-6F ? 0 : 1 - value;
  return shares;
}

}  // namespace bifrost
