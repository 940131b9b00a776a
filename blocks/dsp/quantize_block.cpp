#include <bifrost/blocks/dsp/operation_blocks.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/ops/quantize/live.hpp>

namespace bifrost::detail {
namespace {

class QuantizeBlock final : public OperationBlock {
 public:
  explicit QuantizeBlock(const QuantizeOptions& options) : options_(options) {
    declare_live("scale", options_.scale);
  }

  std::string type() const override { return "quantize"; }
  void on_sequence(Plan& plan) override { extend_live(plan, options_); }

 private:
  void on_change(Index /*frame*/) override { check_quantize_scale(options_.scale); }

  QuantizeOptions options_;
};

const Registration quantize_type =
    Declare<QuantizeOptions>("quantize", BlockKind::transform,
                             "Scales, clips symmetrically, and rounds half to even.")
        .required("dtype", &QuantizeOptions::dtype, "The output type; complex input stays complex")
        .optional("scale", &QuantizeOptions::scale, "What each value is first multiplied by")
        .live()
        .made_by(quantize_block);

}  // namespace

std::unique_ptr<Block> quantize_block(const QuantizeOptions& options) {
  return std::make_unique<QuantizeBlock>(options);
}

}  // namespace bifrost::detail
