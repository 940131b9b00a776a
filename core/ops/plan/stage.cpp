#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

ArrayView Stage::fetch(const Box& box, Scratch& scratch) const {
  const ArrayView out = scratch.array(form_.dtype, box.extent, form_.order);
  produce(box, out);
  return out;
}

void Stage::copy_fetched(const Box& box, const ArrayView& out) const {
  Scratch scratch(form_.space);
  const ArrayView fetched = fetch(box, scratch);
  const Timed timed(*this);
  strided_copy(fetched, out);
}

Index Stage::advance(Range frames, WorkerPool& pool) {
  const Range needed = input_frames(frames);
  if (needed.size() <= 0) return frames.begin;
  return std::clamp(output_nframe(upstream_->advance(needed, pool)), frames.begin, frames.end);
}

void Stage::collect_gaps(Range frames, std::vector<Gap>& gaps) const {
  std::vector<Gap> before;
  upstream_->collect_gaps(input_frames(frames), before);
  if (before.empty()) return;
  std::vector<Gap> after;
  for (const Gap& gap : before) map_gap(gap, after);
  for (const Gap& gap : after) append_gap(gaps, gap, form_.frame_axis(), frames);
}

std::vector<int> fixed_axes(const Header& header, const std::vector<AxisRef>& axes) {
  std::vector<int> positions;
  for (const AxisRef& axis : axes) {
    const int position = header.index_of(axis);
    if (header.axes[position].length == streamed) {
      fail("axis {} is the frame axis of {}, which has no end: split a part off with split_axis",
           axis.value().to_json(), header.summary());
    }
    if (std::ranges::count(positions, position) > 0) {
      fail("axis {} is listed twice", axis.value().to_json());
    }
    positions.push_back(position);
  }
  return positions;
}

}  // namespace bifrost::detail
