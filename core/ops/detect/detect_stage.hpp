#pragma once

#include <bifrost/core/ops/plan/kernel_stage.hpp>

namespace bifrost::detail {

enum class Detection : std::uint8_t { scalar, stokes_i, stokes, coherence, jones };

/// The entries that two polarisations become.
constexpr Index nproduct(Detection mode) {
  if (mode == Detection::stokes || mode == Detection::coherence) return 4;
  return mode == Detection::stokes_i ? 1 : 2;
}

class DetectStage final : public KernelStage {
 public:
  /// Except in scalar mode, `pol_axis` has length 2.
  DetectStage(DType dtype, Detection mode, int pol_axis)
      : KernelStage(dtype, mode == Detection::scalar
                               ? std::vector<WholeAxis>()
                               : std::vector<WholeAxis>{{pol_axis, nproduct(mode)}}),
        mode_(mode),
        pol_axis_(mode == Detection::scalar ? -1 : pol_axis) {}

  Detection mode() const { return mode_; }
  /// -1 in scalar mode.
  int pol_axis() const { return pol_axis_; }

 private:
  void run(const ArrayView& in, const ArrayView& out, const Box& where) const override;
  void run_on_cpu(const ArrayView& in, const ArrayView& out) const;

  Detection mode_;
  int pol_axis_;
};

}  // namespace bifrost::detail
