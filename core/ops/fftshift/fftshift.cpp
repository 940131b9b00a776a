#include <bifrost/core/ops/fftshift/fftshift.hpp>
#include <bifrost/core/ops/fftshift/roll.hpp>
#include <bifrost/core/ops/plan/axis_stage.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>

namespace bifrost {
namespace {

class ShiftStage final : public detail::AxisStage {
 public:
  ShiftStage(int axis, Index length, bool inverse)
      : AxisStage(axis), length_(length), distance_(detail::fftshift_distance(length, inverse)) {}

  void produce(const Box& box, const ArrayView& out) const override {
    const auto for_each_part = [&](const auto& move) {
      for_each_moved(box, length_ - distance_, [&](const Box& part, const Box& source) {
        move(source, detail::part_of(out, box, part));
      });
    };
    if (upstream().form().grain[axis()] == 1) {
      return for_each_part(
          [&](const Box& from, const ArrayView& to) { upstream().produce(from, to); });
    }
    // Asking for each half in turn would compute the axis twice.
    Scratch scratch(form().space);
    const Box covering = box.with(axis(), 0, length_);
    const ArrayView in = upstream().fetch(covering, scratch);
    const Timed timed(*this);
    for_each_part([&](const Box& from, const ArrayView& to) {
      detail::convert(detail::part_of(in, covering, from), to);
    });
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    if (gap.box.extent[axis()] == length_) return gaps.push_back(gap);
    for_each_moved(gap.box, distance_,
                   [&](const Box&, const Box& moved) { gaps.push_back({moved, gap.missing}); });
  }

 private:
  // Visits the one or two parts of `box`, each with the place to which `distance` takes it.
  template <class Visit>
  void for_each_moved(const Box& box, Index distance, const Visit& visit) const {
    for (Index begin = box.begin[axis()]; begin < box.end(axis());) {
      const Index moved = (begin + distance) % length_;
      const Index count = std::min(box.end(axis()) - begin, length_ - moved);
      visit(box.with(axis(), begin, count), box.with(axis(), moved, count));
      begin += count;
    }
  }

  detail::Form configure(const detail::Form& input) override {
    detail::Form form = input;
    if (input.grain[axis()] > 1) form.grain[axis()] = length_;
    form.footprint += form.element_nbyte();
    return form;
  }

  Index length_;
  Index distance_;
};

}  // namespace

void extend(Plan& plan, const FftShiftOptions& options) {
  for (const int position : detail::fixed_axes(plan.header(), options.axes)) {
    Axis& axis = plan.header().axes[position];
    const Index half = axis.length / 2;
    if (axis.scale) axis.scale->offset = axis.scale->at(options.inverse ? half : -half);
    if (!axis.names.empty()) {
      std::ranges::rotate(
          axis.names, axis.names.end() - detail::fftshift_distance(axis.length, options.inverse));
    }
    plan.add_stage(std::make_unique<ShiftStage>(position, axis.length, options.inverse));
  }
}

}  // namespace bifrost
