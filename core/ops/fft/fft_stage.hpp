#pragma once

#include <bifrost/core/ops/fft/fftw_plan.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>

namespace bifrost::detail {

/// What integers are multiplied by on their way into a transform.
double scale_to_unity(DType dtype);

struct FftSettings {
  FftwPlan::Kind kind = FftwPlan::Kind::forward;
  DType output_type;
  /// With their lengths in the output.
  std::vector<WholeAxis> axes;
  /// For real transforms, those of the real side.
  Shape lengths;
  double input_scale = 1;
  bool shift = false;
};

class FftStage final : public KernelStage {
 public:
  explicit FftStage(FftSettings settings);

  const FftSettings& settings() const { return settings_; }
  void prepare(const Resources& resources, Index nframe) override;

 private:
  Form configure(const Form& input) override;
  void run(const ArrayView& in, const ArrayView& out, const Box& /*where*/) const override {
    form().on_gpu() ? run_on_gpu(in, out) : run_on_cpu(in, out);
  }
  void run_on_cpu(const ArrayView& in, const ArrayView& out) const;
  void run_on_gpu(const ArrayView& in, const ArrayView& out) const;

  /// How many transforms an input holds.
  Index count_in(const ArrayView& in) const {
    Index count = in.size();
    for (const int axis : axes_) count /= in.shape()[axis];
    return count;
  }

  // The axes that are shifted before the transform, and after it.
  std::span<const int> input_shifts() const { return shifts_if(true); }
  std::span<const int> output_shifts() const { return shifts_if(false); }
  std::span<const int> shifts_if(bool inverse) const {
    const bool shifts = settings_.shift && (settings_.kind == FftwPlan::Kind::inverse) == inverse;
    return std::span(axes_).first(shifts ? axes_.size() : 0);
  }

  FftSettings settings_;
  std::vector<int> axes_;
  DType working_type_;
  FftwPlan::Problem batch_problem_;
  FftwPlan batch_plan_;
  FftwPlan single_plan_;
};

}  // namespace bifrost::detail
