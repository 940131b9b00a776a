#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/reduce/combine_gpu.hpp>
#include <bifrost/core/ops/spectrum/spectrum.cuh>
#include <bifrost/core/ops/spectrum/spectrum_gpu.hpp>
#include <bit>
#include <numeric>

namespace bifrost::detail {
namespace {

/// A fold whose kernel detects its members first.
class PowerStage : public FoldStage {
 public:
  PowerStage(DType dtype, const Fold& fold, Detection mode, int pol_axis,
             std::vector<WholeAxis> whole = {})
      : FoldStage(dtype, fold, with_products(std::move(whole), mode, pol_axis)),
        mode_(mode),
        pol_axis_(pol_axis) {}

 private:
  static std::vector<WholeAxis> with_products(std::vector<WholeAxis> whole, Detection mode,
                                              int pol_axis) {
    if (pol_axis >= 0) whole.push_back({pol_axis, nproduct(mode)});
    return whole;
  }

  virtual void launch(const Piece& piece, const Combination& combination) const {
    combine_on_gpu(piece.in, piece.out, combination);
  }

  void combine(const Box& input, Index group, const ArrayView& out, bool overwrite) const final {
    for_each_piece(input, group, out, overwrite, [&](const Piece& piece) {
      launch(piece, {mode_, pol_axis_, fold().axis, piece.group, fold().how, piece.first});
    });
  }

  Detection mode_;
  int pol_axis_;
};

class GpuSpectrumStage final : public PowerStage {
 public:
  explicit GpuSpectrumStage(const SpectrumSettings& settings)
      : PowerStage("f32", settings.fold, settings.mode, settings.pol_axis,
                   {{settings.axis, settings.length}}),
        settings_(settings) {}

 private:
  Form configure(const Form& input) override {
    Form form = FoldStage::configure(input);
    form.order = with_fastest(form.order, settings_.axis);
    return form;
  }

  // Neighbouring threads read neighbouring samples, so those must lie close together.
  ArrayView with_close_samples(const ArrayView& in, Scratch& scratch) const {
    if (std::abs(in.strides()[settings_.axis]) <= 4) return in;
    Shape order = with_fastest(descending_order(in.strides()), settings_.axis);
    if (settings_.pol_axis >= 0 && in.strides()[settings_.pol_axis] == 1) {
      order = with_fastest(order, settings_.pol_axis);
    }
    return densified(in, order, scratch);
  }

  void launch(const Piece& piece, const Combination& combination) const override {
    constexpr int input = 1;
    const Index length = settings_.length;
    const Index team = length / gpu::npoint;
    const int nthread = gpu::spectrum_nthread(static_cast<int>(length));
    Scratch scratch(Space::cuda);
    const ArrayView in = with_close_samples(piece.in, scratch);
    const Index sample_stride = in.strides()[settings_.axis];

    const auto run = [&](LoopNest& loops, const ArrayView& out, gpu::CombineArguments& sums) {
      loops.follow(input);
      LoopNest all = loops;
      all.add({2, {0, std::gcd(sample_stride, sums.member_stride)}});
      const bool paired = sums.pol_stride == 1 && all.can_widen(input, in, 1, 2);
      sums.nest = loops.for_gpu<3>({out, in});
      const gpu::SpectrumArguments arguments{sums, sample_stride, out.strides()[settings_.axis],
                                             settings_.shift ? length / 2 : 0,
                                             settings_.input_scale * settings_.input_scale};
      cuda::Program("core/ops/spectrum/spectrum.cu", {{"FROM", kernel_type(in.dtype())},
                                                      {"LENGTH", length},
                                                      {"MODE", static_cast<int>(settings_.mode)},
                                                      {"PAIRED", paired}})
          .launch("spectrum", {divide_up(loops.nitem() * team, nthread), nthread}, &arguments);
    };
    combine_in_parts(in, piece.out, combination, {settings_.axis, team}, run);
  }

  SpectrumSettings settings_;
};

}  // namespace

bool has_gpu_spectrum(Index length) {
  return length >= gpu::npoint && length <= gpu::longest_spectrum &&
         std::has_single_bit(static_cast<std::uint64_t>(length));
}

std::unique_ptr<Stage> gpu_spectrum_stage(const SpectrumSettings& settings) {
  return std::make_unique<GpuSpectrumStage>(settings);
}

std::unique_ptr<Stage> gpu_power_stage(const DetectStage& detect, const Fold& fold) {
  return std::make_unique<PowerStage>(detect.form().dtype, fold, detect.mode(), detect.pol_axis());
}

}  // namespace bifrost::detail
