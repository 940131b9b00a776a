#include <bifrost/blocks/dsp/butterworth_block.hpp>
#include <bifrost/blocks/dsp/operation_blocks.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/ops/butterworth/design.hpp>

namespace bifrost::detail {
namespace {

/// Runs forwards along the stream, and so carries its state from gulp to gulp.
class CausalButterworth final : public TransformBlock {
 public:
  explicit CausalButterworth(ButterworthOptions options) : options_(std::move(options)) {}

  std::string type() const override { return "butterworth"; }
  bool takes_device_memory() const override { return true; }

  Header on_sequence(const Header& input) override {
    sections_ = sections_for(options_, input.axes[input.frame_axis()]);
    const Index nline = input.shape(1).product() * input.dtype.ncomponent();
    state_ = Array("f64", {2 * std::ssize(sections_), nline},
                   on_gpu(input_space()) ? Space::cuda : Space::system);
    Header output = input;
    output.dtype = input.dtype.as_floating();
    return output;
  }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    gpu::SectionArguments how{};
    how.state = reinterpret_cast<double*>(state_.data());
    filter_lines(in.data().relabelled(state_.space()), out.data().relabelled(state_.space()),
                 in.header().frame_axis(), sections_, how);
  }

 private:
  ButterworthOptions options_;
  Sections sections_;
  Array state_;
};

const Registration butterworth_type =
    Declare<ButterworthOptions>(
        "butterworth", BlockKind::transform,
        "A Butterworth filter in second-order sections. Integers are not rescaled.")
        .required("freq", &ButterworthOptions::freq,
                  "The corner, or a band's two; along an axis that is no time, in cycles per unit",
                  "Hz")
        .optional("type", &ButterworthOptions::type, "lowpass, highpass, bandpass or bandstop")
        .optional("order", &ButterworthOptions::order,
                  "From 1 to 16; a band has twice as many poles")
        .optional("axis", &ButterworthOptions::axis,
                  "One within the frame, to run forwards and backwards with no shift of phase; by "
                  "default it runs forwards along the stream, from rest")
        .optional("padding", &ButterworthOptions::padding,
                  "How that axis is extended: even, odd, constant or none")
        .optional("sample_rate", &ButterworthOptions::sample_rate, "In place of the axis's scale",
                  "Hz")
        .made_by(butterworth_block);

}  // namespace

std::unique_ptr<Block> butterworth_block(const ButterworthOptions& options) {
  if (options.axis) return operation_block("butterworth", options);
  return std::make_unique<CausalButterworth>(options);
}

}  // namespace bifrost::detail
