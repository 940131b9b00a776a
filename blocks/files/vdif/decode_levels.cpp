#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/blocks/files/vdif/levels.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail {
namespace vdif {
namespace {

class DecodeLevels final : public TransformBlock {
 public:
  std::string type() const override { return "decode_levels"; }

  Header on_sequence(const Header& input) override {
    const int nbit = input.dtype.component_nbit();
    if (!input.dtype.is_unsigned() || nbit > 16)
      fail("the stream is {}, but offset-binary codes are unsigned, with up to 16 bits",
           input.dtype.name());
    levels_.clear();
    const int used = code_nbit_of(input);
    for (Index code = 0; code < Index{1} << nbit; ++code)
      levels_.push_back(level_of(std::min(code, (Index{1} << used) - 1), used));
    Header output = input;
    output.dtype = DType("f32").with_complex(input.dtype.is_complex());
    output.keys.erase("encoding");
    if (!output.dtype.is_complex()) output.keys[real_voltages_key] = true;
    return output;
  }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    Scratch scratch;
    const DType wide = DType("u16").with_complex(in.data().dtype().is_complex());
    const ArrayView codes = converted(in.data(), wide, natural_order(in.data().rank()), scratch);
    const bool is_dense = out.data().is_contiguous();
    const ArrayView levels =
        is_dense ? out.data() : scratch.array(out.data().dtype(), codes.shape());
    std::ranges::transform(codes.values<const std::uint16_t>(), levels.values<float>().begin(),
                           [table = levels_.data()](std::uint16_t code) { return table[code]; });
    if (!is_dense) copy_on_host(levels, out.data());
    // A lost sample has the code 0, which is the lowest level.
    out.ignore_input_gaps();
    for (const Gap& gap : in.gaps()) out.flag(gap);
  }

 private:
  std::vector<float> levels_;
};

struct NoOptions {};
const Registration decode_levels_type =
    Declare<NoOptions>("decode_levels", BlockKind::transform,
                       "Turns offset-binary codes, as captured VDIF has, into voltages.")
        .made_by([](const NoOptions&) { return decode_levels_block(); });

}  // namespace
}  // namespace vdif

std::unique_ptr<Block> decode_levels_block() { return std::make_unique<vdif::DecodeLevels>(); }

}  // namespace bifrost::detail
