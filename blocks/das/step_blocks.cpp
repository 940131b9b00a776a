#include <bifrost/blocks/das/blocks.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::das {
namespace {

Header header_for(const Field& field, Header header) {
  header.dtype = field.dtype;
  header.axes = {{"chunk"}, {"locus", field.rows.length}, {"time", field.columns.length}};
  return header;
}

/// Carries out whatever step each chunk's recipe has for one node.
template <class Kind>
class StepBase : public Kind {
 public:
  template <class... Args>
  StepBase(std::shared_ptr<Ledger> ledger, std::size_t node, Args... args)
      : Kind(args...), ledger_(std::move(ledger)), node_(node) {}

  std::string type() const override { return command().name; }

 protected:
  const Command& command() const { return ledger_->graph.nodes[node_].command; }
  const Step& step() const { return recipe_->steps[node_]; }
  void begin_chunk(const Header& header) { recipe_ = ledger_->entry(header).recipe; }

  std::shared_ptr<Ledger> ledger_;
  std::size_t node_;

 private:
  std::shared_ptr<const Recipe> recipe_;
};

class FusingStep final : public StepBase<OperationBlock> {
 public:
  using StepBase::StepBase;

  void on_sequence(Plan& plan) override {
    begin_chunk(plan.header());
    step().extend(plan);
    const Header promised = header_for(step().result, plan.header());
    if (promised.dtype != plan.header().dtype || promised.shape() != plan.header().shape())
      detail::fail("it gives {}, but its step says {}", plan.header().summary(),
                   promised.summary());
    plan.header() = promised;
  }
};

class WholeStep final : public StepBase<MultiBlock> {
 public:
  using StepBase::StepBase;

  bool takes_device_memory() const override { return command().runs_on_gpu; }

  std::vector<Header> on_sequences(const std::vector<Header>& inputs) override {
    begin_chunk(inputs[0]);
    return {header_for(step().result, inputs[0])};
  }

  void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) override {
    std::vector<ArrayView> arrays;
    for (const ReadGulp& in : inputs) arrays.push_back(frame_in(in).read_only());
    const ArrayView out = frame_in(outputs[0]);
    if (!ledger_->attempt(inputs[0].header(), node_, [&] { step().compute(arrays, out); }))
      detail::fill_zero(out);
  }
};

}  // namespace

std::unique_ptr<Block> step_block(std::shared_ptr<Ledger> ledger, std::size_t node) {
  const GraphNode& own = ledger->graph.nodes[node];
  if (own.command.fuses && own.inputs.size() == 1)
    return std::make_unique<FusingStep>(std::move(ledger), node);
  return std::make_unique<WholeStep>(std::move(ledger), node, 1);
}

}  // namespace bifrost::das
