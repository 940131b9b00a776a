#pragma once

#include <bifrost/core/ops/fft/fftw_plan.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>

namespace bifrost::detail {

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
  void run(const ArrayView& in, const ArrayView& out, const Box& where) const override;

  FftSettings settings_;
  std::vector<int> axes_;
  DType working_type_;
  FftwPlan::Problem batch_problem_;
  FftwPlan batch_plan_;
  FftwPlan single_plan_;
};

}  // namespace bifrost::detail
