#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/bands/band_sums.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/fft/fft.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

class BandStage final : public KernelStage {
 public:
  BandStage(int axis, std::vector<gpu::Band> bands)
      : KernelStage("f64", {{axis, std::ssize(bands)}}), axis_(axis), bands_(std::move(bands)) {
    for (const gpu::Band& band : bands_)
      cuts_.insert(cuts_.end(), {band.first, band.first + 1, band.last, band.last + 1});
    std::ranges::sort(cuts_);
    cuts_.erase(std::ranges::unique(cuts_).begin(), cuts_.end());
  }

 private:
  void run(const ArrayView& in, const ArrayView& out, const Box& /*where*/) const override {
    if (form().on_gpu()) return run_on_gpu(in, out);
    in.dtype().component_nbit() == 64 ? run_on_cpu<double>(in, out) : run_on_cpu<float>(in, out);
  }

  Index piece_at(Index bin) const { return std::ranges::lower_bound(cuts_, bin) - cuts_.begin(); }

  // Bands overlap, so the pieces between their edges are each summed once.
  template <class Part>
  void run_on_cpu(const ArrayView& given, const ArrayView& out) const {
    Scratch scratch;
    const ArrayView in =
        given.strides()[axis_] == 1
            ? given
            : densified(given, with_fastest(natural_order(given.rank()), axis_), scratch);
    auto* const pieces = scratch.values<double>(std::ssize(cuts_));
    const Shape lines = in.slice(axis_, 0, 1).shape();
    Loops(lines, in.strides(), out.strides()).run([&](Index from, Index to) {
      const Part* const parts = pointer_to<Part>(in) + 2 * from;
      for (std::size_t i = 0; i + 1 < cuts_.size(); ++i)
        pieces[i] = sum_of_squares(parts + 2 * cuts_[i], 2 * (cuts_[i + 1] - cuts_[i]));
      for (const gpu::Band& band : bands_) {
        const Index first = piece_at(band.first);
        const Index last = piece_at(band.last);
        double sum = band.first_weight * pieces[first] + band.last_weight * pieces[last];
        for (Index i = first + 1; i < last; ++i) sum += 2 * pieces[i];
        pointer_to<double>(out)[to] =
            band.takes_root ? std::sqrt(sum * band.scale) : sum * band.scale;
        to += out.strides()[axis_];
      }
    });
  }

  void run_on_gpu(const ArrayView& in, const ArrayView& out) const {
    const cuda::Program program("core/ops/bands/bands.cu", {{"NBIT", in.dtype().component_nbit()}});
    LoopNest lines(in.slice(axis_, 0, 1).shape(), {out.strides(), in.strides()});
    lines.merge();
    for (Index first = 0; first < std::ssize(bands_); first += gpu::bands_per_launch) {
      const Index count = std::min<Index>(gpu::bands_per_launch, std::ssize(bands_) - first);
      gpu::BandArguments arguments{lines.for_gpu<2>({out.slice(axis_, first, first + count), in}),
                                   out.strides()[axis_],
                                   in.strides()[axis_],
                                   count,
                                   {}};
      std::copy_n(bands_.begin() + first, count, std::begin(arguments.bands));
      constexpr Index warps_per_block = gpu::block_nthread / 32;
      program.launch("sum_bands",
                     {divide_up(lines.nitem() * count, warps_per_block), gpu::block_nthread},
                     &arguments);
    }
  }

  int axis_;
  std::vector<gpu::Band> bands_;
  std::vector<Index> cuts_;
};

}  // namespace

void check_band(double low, double high, double rate) {
  check_frequency("the band's lower edge", low, rate, false);
  if (!(high < 0)) check_frequency("the band's upper edge", high, rate, false);
}

void add_band_sums(Plan& plan, int axis, std::vector<gpu::Band> bands) {
  plan.header().dtype = "f64";
  plan.header().axes[axis] = {"band", std::ssize(bands)};
  plan.add_stage(std::make_unique<BandStage>(axis, std::move(bands)));
}

void add_band_sums_of_samples(Plan& plan, int axis, std::vector<gpu::Band> bands) {
  if (DType& dtype = plan.header().dtype; !dtype.is_floating())
    plan.add_stage(conversion_stage(dtype = dtype.as_floating()));
  extend(plan, FftOptions{.axes = {axis}});
  add_band_sums(plan, axis, std::move(bands));
}

}  // namespace bifrost::detail
