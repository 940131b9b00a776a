#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/transpose/transpose.hpp>
#include <bifrost/core/ops/transpose/transpose_stage.hpp>

namespace bifrost {
namespace detail {
namespace {

Box permuted(const Box& box, const Shape& order) {
  return {box.begin.permuted(order), box.extent.permuted(order)};
}

ArrayView permuted(const ArrayView& array, const Shape& order) {
  return array.restrided(array.shape().permuted(order), array.strides().permuted(order));
}

class TransposeStage final : public Stage {
 public:
  explicit TransposeStage(const Shape& order) : order_(order), inverse_(inverse_order(order)) {}

  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    return permuted(upstream().fetch(permuted(box, inverse_), scratch), order_);
  }
  void produce(const Box& box, const ArrayView& out) const override {
    upstream().produce(permuted(box, inverse_), permuted(out, inverse_));
  }
  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    gaps.push_back({permuted(gap.box, order_), gap.missing});
  }
  bool rearranges() const override { return true; }
  std::optional<int> carried_axis(int axis) const override { return order_[axis]; }

 private:
  Form configure(const Form& input) override {
    Form form = input;
    form.shape = input.shape.permuted(order_);
    form.grain = input.grain.permuted(order_);
    form.cut_distance = input.cut_distance.permuted(order_);
    form.order = inverse_.permuted(input.order);
    return form;
  }

  Shape order_;
  Shape inverse_;
};

}  // namespace

std::unique_ptr<Stage> transpose_stage(const Shape& order) {
  return std::make_unique<TransposeStage>(order);
}

}  // namespace detail

void extend(Plan& plan, const TransposeOptions& options) {
  Header& header = plan.header();
  const int rank = static_cast<int>(header.axes.size());
  Shape order;
  for (const AxisRef& axis : options.axes) order.push_back(header.index_of(axis));
  if (options.axes.empty()) {
    order = detail::natural_order(rank);
    std::ranges::reverse(order);
  }
  detail::concerning(header.summary(), [&] { detail::check_permutation(order, rank); });
  const std::vector<Axis> before = header.axes;
  for (int i = 0; i < rank; ++i) header.axes[i] = before[order[i]];
  plan.add_stage(detail::transpose_stage(order));
}

}  // namespace bifrost
