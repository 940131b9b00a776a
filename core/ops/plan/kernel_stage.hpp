#pragma once

#include <bifrost/core/ops/plan/plan.hpp>
#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

/// An axis that a kernel needs all of, with its length in the output.
struct WholeAxis {
  int axis;
  Index length;
  /// Whether each output along it depends on every input, so that a gap spreads.
  bool mixes = true;
};

/// A stage that computes. It treats every axis but its whole ones entry by entry.
class KernelStage : public Stage {
 public:
  void produce(const Box& box, const ArrayView& out) const override;
  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override;

 protected:
  KernelStage(DType dtype, std::vector<WholeAxis> whole)
      : dtype_(dtype), whole_(std::move(whole)) {}

  Form configure(const Form& input) override;

  /// Produces a box that covers the whole axes.
  virtual void compute(const Box& box, const ArrayView& out) const;
  virtual void run(const ArrayView& /*in*/, const ArrayView& /*out*/, const Box& /*where*/) const {}

  Box input_box(Box box) const;
  const std::vector<WholeAxis>& whole_axes() const { return whole_; }

 private:
  DType dtype_;
  std::vector<WholeAxis> whole_;
};

/// A stage from a function that takes strided arrays.
std::unique_ptr<Stage> strided_kernel(DType dtype, std::vector<WholeAxis> whole, Kernel kernel);
std::unique_ptr<Stage> contiguous_kernel(DType dtype, std::vector<WholeAxis> whole, Kernel kernel);

/// Lets a kernel that needs host memory work anywhere, by copying from and to a GPU.
Kernel on_host(Kernel kernel);

}  // namespace bifrost::detail
