#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/plan/axis_stage.hpp>
#include <bifrost/core/ops/slice/slice.hpp>

namespace bifrost {
namespace {

using detail::divide_up;
using detail::fail;
using detail::Form;

constexpr Index endless = Index{1} << 60;

class SliceStage final : public detail::AxisStage {
 public:
  SliceStage(int axis, Range kept, Index step) : AxisStage(axis), kept_(kept), step_(step) {}

  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    const ArrayView covering = upstream().fetch(input_box(box), scratch);
    return covering.slice(axis(), 0, covering.shape()[axis()], step_);
  }

  void produce(const Box& box, const ArrayView& out) const override {
    step_ == 1 ? upstream().produce(input_box(box), out) : copy_fetched(box, out);
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    const Index begin = count_before(gap.box.begin[axis()]);
    const Index end = count_before(gap.box.end(axis()));
    if (begin < end) gaps.push_back({gap.box.with(axis(), begin, end - begin), gap.missing});
  }

  Index most_input_frames(Index nframe) const override {
    return on_frames() ? input_range({0, nframe}).size() : nframe;
  }

 private:
  bool on_frames() const { return form().shape[axis()] == streamed; }

  Index count_before(Index position) const {
    return divide_up(std::clamp(position, kept_.begin, kept_.end) - kept_.begin, step_);
  }

  Range input_range(Range range) const {
    const Index end = std::min(range.end, count_before(kept_.end));
    return {kept_.begin + range.begin * step_, kept_.begin + (end - 1) * step_ + 1};
  }

  Box input_box(const Box& box) const {
    const Range range = input_range({box.begin[axis()], box.end(axis())});
    return box.with(axis(), range.begin, range.size());
  }

  Range input_frames(Range frames) const override {
    return on_frames() ? input_range(frames) : frames;
  }
  Index output_nframe(Index nframe) const override {
    return on_frames() ? count_before(nframe) : nframe;
  }

  Form configure(const Form& input) override {
    Form form = input;
    form.coarsen(axis(), step_);
    double inputs_per_output = static_cast<double>(step_);
    if (input.shape[axis()] != streamed) {
      form.shape[axis()] = count_before(kept_.end);
      // Less than a grain still costs a whole one.
      inputs_per_output = std::max(inputs_per_output, static_cast<double>(input.grain[axis()]) /
                                                          static_cast<double>(form.shape[axis()]));
    }
    form.footprint *= inputs_per_output;
    form.work *= inputs_per_output;
    return form;
  }

  Range kept_;
  Index step_;
};

Range kept_range(const Axis& axis, const SliceOptions& options) {
  if (axis.length == streamed) {
    const Range kept{options.begin, std::min(endless, options.end.value_or(endless))};
    if (kept.begin < 0 || kept.end < kept.begin) {
      fail("frames {} to {} are no range: on the frame axis, positions count up from 0", kept.begin,
           kept.end);
    }
    return kept;
  }
  const auto from_start = [&](Index position) {
    return position < 0 ? position + axis.length : position;
  };
  const Index end = options.end.value_or(axis.length);
  const Range kept{from_start(options.begin), from_start(end)};
  if (kept.begin < 0 || kept.end <= kept.begin || kept.end > axis.length) {
    fail("{}:{} is not a part of axis '{}', which has length {}", options.begin, end, axis.label,
         axis.length);
  }
  return kept;
}

}  // namespace

void extend(Plan& plan, const SliceOptions& options) {
  Header& header = plan.header();
  const int position = header.index_of(options.axis);
  Axis& axis = header.axes[position];
  if (options.step < 1 || options.step > endless) {
    fail("the step is {}, but must be positive: use reverse to go backwards", options.step);
  }
  const Range kept = kept_range(axis, options);
  if (axis.scale) axis.scale = Scale{axis.scale->at(kept.begin), axis.scale->step * options.step};
  if (axis.length == streamed) {
    header.gulp_nframe = divide_up(header.gulp_nframe, options.step);
  } else {
    axis.length = divide_up(kept.size(), options.step);
  }
  if (!axis.names.empty()) {
    const std::vector<std::string> all = std::exchange(axis.names, {});
    for (Index i = kept.begin; i < kept.end; i += options.step) axis.names.push_back(all[i]);
  }
  plan.add_stage(std::make_unique<SliceStage>(position, kept, options.step));
}

}  // namespace bifrost
