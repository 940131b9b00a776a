#include <bifrost/core/ops/plan/axis_stage.hpp>
#include <bifrost/core/ops/reverse/reverse.hpp>

namespace bifrost {
namespace {

class ReverseStage final : public detail::AxisStage {
 public:
  explicit ReverseStage(int axis) : AxisStage(axis) {}

  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    return upstream().fetch(mirrored(box), scratch).reversed(axis());
  }
  void produce(const Box& box, const ArrayView& out) const override { copy_fetched(box, out); }
  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    gaps.push_back({mirrored(gap.box), gap.missing});
  }

 private:
  Box mirrored(const Box& box) const {
    return box.with(axis(), form().shape[axis()] - box.end(axis()), box.extent[axis()]);
  }
};

}  // namespace

void extend(Plan& plan, const ReverseOptions& options) {
  for (const int position : detail::fixed_axes(plan.header(), options.axes)) {
    Axis& axis = plan.header().axes[position];
    if (axis.scale) axis.scale = Scale{axis.scale->at(axis.length - 1), -axis.scale->step};
    std::ranges::reverse(axis.names);
    plan.add_stage(std::make_unique<ReverseStage>(position));
  }
}

}  // namespace bifrost
