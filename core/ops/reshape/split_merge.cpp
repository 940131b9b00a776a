#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>
#include <bifrost/core/ops/reshape/reshape.hpp>

namespace bifrost::detail {
namespace {

/// Relates one joined axis to an outer axis and an inner one of fixed length.
class AxisPair {
 public:
  AxisPair(int axis, Index inner) : axis(axis), inner(inner) {}

  bool is_one_run(const Box& split) const {
    return split.extent[axis] == 1 || split.extent[axis + 1] == inner;
  }

  /// Only for one run.
  Box joined(const Box& split) const {
    Box box = split.with(axis, split.begin[axis] * inner + split.begin[axis + 1],
                         split.extent[axis] * split.extent[axis + 1]);
    box.begin.erase(axis + 1);
    box.extent.erase(axis + 1);
    return box;
  }

  template <class Visit>
  void for_each_run(const Box& split, const Visit& visit) const {
    if (is_one_run(split)) return visit(split);
    for (Index i = split.begin[axis]; i < split.end(axis); ++i) visit(split.with(axis, i, 1));
  }

  /// As much of the start of a joined box as makes one split box.
  Box first_part(const Box& box) const {
    const Index start = box.begin[axis] % inner;
    const Index count = box.extent[axis];
    const bool whole_rows = start == 0 && count >= inner;
    Box split = box.with(axis, box.begin[axis] / inner, whole_rows ? count / inner : 1);
    split.begin.insert(axis + 1, start);
    split.extent.insert(axis + 1, std::min(count, inner - start));
    return split;
  }

  /// Visits the split boxes, three at most, that make up a joined one.
  template <class Visit>
  void for_each_part(Box box, const Visit& visit) const {
    while (box.extent[axis] > 0) {
      const Box part = first_part(box);
      visit(part);
      const Index done = part.extent[axis] * part.extent[axis + 1];
      box = box.with(axis, box.begin[axis] + done, box.extent[axis] - done);
    }
  }

  const int axis;
  const Index inner;
};

class SplitStage final : public Stage, AxisPair {
 public:
  using AxisPair::AxisPair;

  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    if (!is_one_run(box)) return Stage::fetch(box, scratch);
    return upstream().fetch(joined(box), scratch).split(axis, box.extent[axis + 1]);
  }

  void produce(const Box& box, const ArrayView& out) const override {
    for_each_run(box, [&](const Box& run) {
      const ArrayView part = part_of(out, box, run);
      const auto flat = part.merged(axis);
      flat ? upstream().produce(joined(run), *flat) : copy_fetched(run, part);
    });
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    for_each_part(gap.box, [&](const Box& part) { gaps.push_back({part, gap.missing}); });
  }

  Index most_input_frames(Index nframe) const override { return checked_product(nframe, ratio_); }
  bool rearranges() const override { return true; }
  std::optional<int> carried_axis(int which) const override {
    if (which == axis + 1 || (which == axis && inner != 1)) return std::nullopt;
    return which > axis ? which - 1 : which;
  }

 private:
  Range input_frames(Range frames) const override {
    return {frames.begin * ratio_, frames.end * ratio_};
  }
  Index output_nframe(Index nframe) const override { return nframe / ratio_; }

  Form configure(const Form& input) override {
    ratio_ = input.shape[axis] == streamed ? inner : 1;
    Form form = input;
    form.coarsen(axis, inner);
    form.shape.insert(axis + 1, inner);
    form.grain.insert(axis + 1, std::min(inner, input.grain[axis]));
    form.cut_distance.insert(axis + 1, input.cut_distance[axis]);
    form.order = {};
    for (const Index each : input.order) {
      if (each <= axis) form.order.push_back(each);
      if (each >= axis) form.order.push_back(each + 1);
    }
    return form;
  }

  Index ratio_ = 1;
};

class MergeStage final : public Stage, AxisPair {
 public:
  using AxisPair::AxisPair;

  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    const Box part = first_part(box);
    if (part.extent.product() != box.extent.product() ||
        (part.extent[axis] > 1 && inner > 1 && !adjacent_)) {
      return Stage::fetch(box, scratch);
    }
    const ArrayView fetched = upstream().fetch(part, scratch);
    if (const auto flat = fetched.merged(axis)) return *flat;
    const ArrayView out = scratch.array(form().dtype, box.extent, form().order);
    const Timed timed(*this);
    strided_copy(fetched, out.split(axis, inner));
    return out;
  }

  void produce(const Box& box, const ArrayView& out) const override {
    for_each_part(box, [&](const Box& part) {
      upstream().produce(part, part_of(out, box, joined(part)).split(axis, part.extent[axis + 1]));
    });
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    for_each_run(gap.box, [&](const Box& run) { gaps.push_back({joined(run), gap.missing}); });
  }

  Index most_input_frames(Index nframe) const override {
    const bool aligned = nframe % ratio_ == 0 || ratio_ % nframe == 0;
    return divide_up(nframe, ratio_) + (aligned ? 0 : 1);
  }
  bool rearranges() const override { return true; }
  std::optional<int> carried_axis(int which) const override {
    if (which == axis && inner != 1) return std::nullopt;
    return which > axis ? which + 1 : which;
  }

 private:
  Range input_frames(Range frames) const override {
    return {frames.begin / ratio_, divide_up(frames.end, ratio_)};
  }
  Index output_nframe(Index nframe) const override { return nframe * ratio_; }

  Form configure(const Form& input) override {
    const bool on_frames = input.shape[axis] == streamed;
    ratio_ = on_frames ? inner : 1;
    Form form = input;
    (on_frames ? form.batch : form.shape[axis]) *= inner;
    form.shape.erase(axis + 1);
    const bool cut_outside = input.grain[axis + 1] >= inner || input.grain[axis] > 1;
    if (cut_outside) form.grain[axis] *= inner;
    form.grain.erase(cut_outside ? axis + 1 : axis);
    form.cut_distance.erase(cut_outside ? axis + 1 : axis);

    const Index* outer = std::ranges::find(input.order, axis);
    adjacent_ = outer + 1 != input.order.end() && outer[1] == axis + 1;
    const Index dropped = inner == 1 ? axis + 1 : axis;
    form.order = {};
    for (const Index each : input.order) {
      if (each != dropped) form.order.push_back(each > axis ? each - 1 : each);
    }
    return form;
  }

  Index ratio_ = 1;
  /// Whether what the input gives is likely to merge without a copy.
  bool adjacent_ = false;
};

}  // namespace

std::unique_ptr<Stage> split_stage(int axis, Index inner) {
  return std::make_unique<SplitStage>(axis, inner);
}

std::unique_ptr<Stage> merge_stage(int axis, Index inner) {
  return std::make_unique<MergeStage>(axis, inner);
}

}  // namespace bifrost::detail
