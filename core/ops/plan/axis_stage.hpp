#pragma once

#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

/// A stage that picks or reorders the entries of one axis.
class AxisStage : public Stage {
 public:
  bool rearranges() const override { return true; }
  std::optional<int> carried_axis(int axis) const override {
    return axis == axis_ ? std::nullopt : std::optional(axis);
  }

 protected:
  explicit AxisStage(int axis) : axis_(axis) {}
  int axis() const { return axis_; }

 private:
  int axis_;
};

}  // namespace bifrost::detail
