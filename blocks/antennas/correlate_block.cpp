#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/antennas/inputs.hpp>
#include <bifrost/blocks/antennas/pair_losses.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/matmul/product.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>
#include <bifrost/core/ops/visibilities/matrix_header.hpp>

namespace bifrost {
namespace detail {
namespace {

class CorrelateBlock final : public StatefulTransform {
 public:
  explicit CorrelateBlock(const CorrelateOptions& options)
      : length_(options.nframe_per_integration), dtype_(options.dtype) {
    // So many products of 8-bit voltages stay below 2^53.
    require_within("nframe_per_integration", static_cast<double>(length_), 1, 0x1p38);
    if (dtype_ != DType("cf32") && dtype_ != DType("cf64"))
      fail("dtype is {}, but must be cf32 or cf64", dtype_.name());
  }

  std::string type() const override { return "correlate"; }

  Header on_sequence(const Header& input) override {
    require_voltages(input, input_space());
    layout_ = inputs_of(input);
    const Header& inputs = layout_.header();
    const Shape shape = inputs.shape();
    const Index ninput = shape[2] * shape[3];
    matrices_ = {shape[1], ninput, ninput};
    gulp_ = divide_up(
        length_, divide_up(length_, std::max(input.gulp_nframe, product_nframe(inputs, 1024))));
    totals_ = {};
    memory_.reset();
    if (gulp_ < length_) {
      memory_ = claim_memory(nbyte_of("cf64", matrices_), "the sums of an integration");
      totals_ = Array("cf64", matrices_, working_space(input_space()));
    }
    gaps_.clear();
    nseen_ = 0;

    Header output = inputs;
    output.dtype = dtype_;
    output.axes.insert(output.axes.end(), inputs.axes.begin() + 2, inputs.axes.end());
    for (int axis = 2; axis < 6; ++axis) output.axes[axis].label += axis < 4 ? "_i" : "_j";
    if (auto& times = output.axes[0].scale) times->step *= length_;
    output.keys["matrix_fill_mode"] = "lower";
    output.keys[integration_key] = length_;
    return output;
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return gulp_; }
  Index output_nframe(int /*output*/, Index /*nframe*/) const override { return 1; }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    out.ignore_input_gaps();
    out.commit(0);
    const ArrayView result = out.data().reinterpreted(dtype_, matrices_);
    for (Index first = 0; first < in.nframe();) {
      const Index done = nseen_ % length_;
      const Index count = std::min(in.nframe() - first, length_ - done);
      for (const Gap& gap : in.gaps())
        append_gap(gaps_, {layout_.arrange(gap.box), gap.missing}, 0, {nseen_, nseen_ + count});
      const ArrayView frames = layout_.arrange(in.data()).slice(0, first, first + count);
      first += count;
      nseen_ += count;
      if (gulp_ < length_) add_products(frames, totals_, done > 0);
      if (done + count < length_) continue;
      if (gulp_ < length_) {
        convert_with(workers(), totals_, result);
      } else {
        clear(result);
        add_products(frames, result, false);
      }
      out.commit(1);
      for (const Gap& gap :
           pair_losses(std::exchange(gaps_, {}), layout_.header().shape(), length_))
        out.flag({gap.box.with(0, out.first_frame(), 1), gap.missing});
    }
  }

  void on_sequence_end() override {
    if (nseen_ < length_ && mode() == RunMode::run)
      warn("{}: the sequence has {} frames, too few for one integration of {}", name(), nseen_,
           length_);
  }

 private:
  // The upper triangle would hold whatever the ring did.
  void clear(const ArrayView& matrices) const {
    if (on_gpu(matrices.space())) return fill_zero(matrices);
    workers().run(matrices_[0],
                  [&](Index channel) { fill_zero(matrices.slice(0, channel, channel + 1)); });
  }

  void add_products(ArrayView frames, const ArrayView& sums, bool keeps_sums) const {
    Scratch scratch(frames.space());
    const Shape shape = frames.shape();
    if (shape[2] > 1 && shape[3] > 1 && !frames.merged(2))
      frames = densified(frames, natural_order(4), scratch);
    const Shape& strides = frames.strides();
    const ArrayView terms =
        frames.restrided({shape[1], shape[0], matrices_[1]},
                         {strides[1], strides[0], strides[shape[3] > 1 ? 3 : 2]});
    multiply({terms, terms, sums, true, false, {.beta = keeps_sums ? 1.0 : 0.0, .diagonal = 0}},
             workers());
  }

  Index length_;
  DType dtype_;
  Arrangement layout_;
  Shape matrices_;
  Index gulp_ = 1;
  std::shared_ptr<void> memory_;
  /// Only if an integration takes several gulps.
  Array totals_;
  std::vector<Gap> gaps_;
  Index nseen_ = 0;
};

const Registration correlate_type =
    Declare<CorrelateOptions>(
        "correlate", BlockKind::transform,
        "Sums conj(x[i]) x[j] for all inputs i >= j. An incomplete last sum is dropped.")
        .required("nframe_per_integration", &CorrelateOptions::nframe_per_integration,
                  "How many make one sum", "frames")
        .optional("dtype", &CorrelateOptions::dtype,
                  "cf32 rounds the exact sum of integers once, and cf64 keeps it")
        .made_by(correlate_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> correlate_block(const CorrelateOptions& options) {
  return std::make_unique<detail::CorrelateBlock>(options);
}

}  // namespace bifrost
