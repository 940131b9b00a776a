#include <bifrost/blocks/dsp/operation_blocks.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <cstdio>

namespace bifrost::detail {
namespace {

class PrintHeader final : public SinkBlock {
 public:
  std::string type() const override { return "print_header"; }
  bool takes_device_memory() const override { return true; }
  void on_sequence(const Header& input) override {
    if (mode() != RunMode::run) return;
    std::puts(input.to_json(2).c_str());
    std::fflush(stdout);
  }
  void on_data(const ReadGulp& /*in*/) override {}
};

struct NoOptions {};

const Registration registration =
    Declare<NoOptions>("print_header", BlockKind::sink,
                       "Prints the header of each sequence as JSON.")
        .made_by([](const NoOptions&) { return print_header_block(); });

}  // namespace

std::unique_ptr<Block> print_header_block() { return std::make_unique<PrintHeader>(); }

}  // namespace bifrost::detail
