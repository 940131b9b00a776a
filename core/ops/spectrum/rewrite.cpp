#include <bifrost/core/ops/fft/fft_stage.hpp>
#include <bifrost/core/ops/spectrum/rewrite.hpp>
#include <bifrost/core/ops/spectrum/spectrum_gpu.hpp>
#include <bifrost/core/ops/spectrum/spectrum_stage.hpp>

namespace bifrost::detail {
namespace {

using Position = Stages::iterator;

template <class Kind>
const Kind* stage_at(Position position, Position end) {
  return position == end ? nullptr : dynamic_cast<const Kind*>(position->get());
}

// Not one that an earlier rewrite made, which does more than fold.
const FoldStage* plain_fold_at(Position position, Position end) {
  const auto* stage = stage_at<FoldStage>(position, end);
  return stage != nullptr && typeid(*stage) == typeid(FoldStage) ? stage : nullptr;
}

Position next_computation(Position after, Position end) {
  return std::find_if(after + 1, end, [](const auto& stage) { return !stage->rearranges(); });
}

// Which axis of the output of `first` becomes `axis` of the input of `last`, if it is untouched.
std::optional<int> traced_back(std::optional<int> axis, Position first, Position last) {
  while (axis && --last != first) axis = (*last)->carried_axis(*axis);
  return axis;
}

bool has_fast_kernel(const FftStage& stage) {
  const FftSettings& fft = stage.settings();
  const auto supports = stage.form().on_gpu() ? has_gpu_spectrum : SpectrumTables::supports;
  return fft.kind == FftwPlan::Kind::forward && fft.output_type == DType("cf32") &&
         fft.axes.size() == 1 && supports(fft.lengths[0]);
}

}  // namespace

bool rewrite_spectrum(Stages& stages, std::vector<Chain::Takeover>& takeovers) {
  const auto end = stages.end();
  for (auto transform = stages.begin(); transform != end; ++transform) {
    const auto* fft = stage_at<FftStage>(transform, end);
    if (fft == nullptr || !has_fast_kernel(*fft)) continue;
    const auto detection = next_computation(transform, end);
    const auto* detect = stage_at<DetectStage>(detection, end);
    if (detect == nullptr || detect->mode() == Detection::jones) continue;

    SpectrumSettings settings{.axis = fft->settings().axes[0].axis,
                              .length = fft->settings().lengths[0],
                              .input_scale = fft->settings().input_scale,
                              .shift = fft->settings().shift,
                              .mode = detect->mode()};
    if (settings.mode != Detection::scalar) {
      settings.pol_axis =
          traced_back(detect->pol_axis(), transform, detection).value_or(settings.axis);
      if (settings.pol_axis == settings.axis) continue;
    }

    const auto take_over = [&](Position stage) {
      takeovers.push_back({(*stage)->owner, fft->owner});
      stage->reset();
    };
    const auto summing = next_computation(detection, end);
    const FoldStage* sum = plain_fold_at(summing, end);
    if (sum != nullptr && sum->fold().how == Combine::sum && sum->form().dtype == DType("f32")) {
      const auto axis =
          traced_back(traced_back(sum->fold().axis, detection, summing), transform, detection);
      if (axis && axis != settings.axis && axis != settings.pol_axis) {
        settings.fold = sum->fold();
        settings.fold.axis = *axis;
        take_over(summing);
      }
    }
    take_over(detection);
    auto replacement =
        fft->form().on_gpu() ? gpu_spectrum_stage(settings) : spectrum_stage(settings, fft->form());
    replacement->owner = fft->owner;
    *transform = std::move(replacement);
    std::erase(stages, nullptr);
    return true;
  }
  return false;
}

bool rewrite_power(Stages& stages, std::vector<Chain::Takeover>& takeovers) {
  const auto end = stages.end();
  for (auto detection = stages.begin(); detection != end; ++detection) {
    const auto* detect = stage_at<DetectStage>(detection, end);
    if (detect == nullptr || !detect->form().on_gpu()) continue;
    const auto folding = next_computation(detection, end);
    const FoldStage* next = plain_fold_at(folding, end);
    if (next == nullptr || next->form().dtype != detect->form().dtype) continue;
    const auto axis = traced_back(next->fold().axis, detection, folding);
    if (!axis || axis == detect->pol_axis()) continue;

    Fold fold = next->fold();
    fold.axis = *axis;
    auto replacement = gpu_power_stage(*detect, fold);
    replacement->owner = detect->owner;
    takeovers.push_back({next->owner, detect->owner});
    *detection = std::move(replacement);
    stages.erase(folding);
    return true;
  }
  return false;
}

}  // namespace bifrost::detail
