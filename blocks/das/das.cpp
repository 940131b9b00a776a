#include <bifrost/blocks/das/blocks.hpp>
#include <bifrost/blocks/das/convention_marks.hpp>
#include <bifrost/blocks/dsp/operation_blocks.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>

namespace bifrost::das {
namespace {

/// Adds a graph's blocks, and whatever copies take each value to where it is used.
class Builder {
 public:
  Builder(Pipeline& pipeline, std::shared_ptr<Ledger> ledger, std::unique_ptr<Block> source)
      : pipeline_(pipeline), ledger_(std::move(ledger)), values_(ledger_->graph.nodes.size()) {
    values_[0].streams[0] =
        pipeline_.add(std::move(source), {}, {.name = "read_chunks", .added_at = {}});
    for (std::size_t node = 1; node < values_.size(); ++node) {
      if (ledger_->wiring.is_needed[node]) add_value(node);
      if (!ledger_->graph.nodes[node].directory.empty()) add_writer(node);
    }
  }

 private:
  struct Placed {
    /// Where the nodes that read it run.
    bool is_on_gpu = false;
    /// On the host and on the GPU, once something has wanted it there.
    std::array<std::optional<Stream>, 2> streams;
  };

  Block& add(std::unique_ptr<Block> block, const std::vector<Stream>& inputs, std::size_t node,
             std::string_view suffix = "") {
    const GraphNode& own = ledger_->graph.nodes[node];
    // A frame is a whole chunk, so each ring holds just one.
    return pipeline_.add(std::move(block), inputs,
                         {.name = fmt::format("{}_{}{}", own.command.name, own.uid, suffix),
                          .gulp_nframe = 1,
                          .buffer_factor = 1,
                          .added_at = {}});
  }

  Stream stream_of(std::size_t node, bool on_gpu) {
    const std::size_t source = ledger_->wiring.sources[node];
    auto& streams = values_[source].streams;
    std::optional<Stream>& wanted = streams.at(on_gpu ? 1 : 0);
    if (!wanted) {
      wanted = add(detail::copy_block(on_gpu ? Space::cuda : Space::system),
                   {streams.at(on_gpu ? 0 : 1).value()}, source, on_gpu ? "_to_gpu" : "_to_host");
    }
    return *wanted;
  }

  std::vector<Stream> streams_of(const std::vector<std::size_t>& nodes, bool on_gpu) {
    std::vector<Stream> streams;
    streams.reserve(nodes.size());
    for (const std::size_t node : nodes) streams.push_back(stream_of(node, on_gpu));
    return streams;
  }

  void add_value(std::size_t node) {
    const GraphNode& own = ledger_->graph.nodes[node];
    const bool is_copy = own.passes_on();
    Placed& value = values_[node];
    value.is_on_gpu =
        is_copy ? own.is("to_gpu") : values_[ledger_->wiring.sources[own.inputs[0]]].is_on_gpu;
    const bool runs_on_gpu = value.is_on_gpu && own.command.runs_on_gpu;
    const std::vector<Stream> inputs = streams_of(own.inputs, runs_on_gpu);
    value.streams.at(runs_on_gpu ? 1 : 0) =
        is_copy ? inputs[0] : Stream(add(step_block(ledger_, node), inputs, node));
  }

  void add_writer(std::size_t node) {
    const GraphNode& own = ledger_->graph.nodes[node];
    add(writer_block(ledger_, node),
        streams_of(own.passes_on() ? own.inputs : std::vector{node}, false), node,
        own.passes_on() ? "" : "_write");
  }

  Pipeline& pipeline_;
  std::shared_ptr<Ledger> ledger_;
  std::vector<Placed> values_;
};

void check_outputs(const Ledger& ledger) {
  const std::filesystem::path& input = ledger.system.input;
  for (const std::size_t writer : ledger.graph.writers) {
    const GraphNode& node = ledger.graph.nodes[writer];
    const std::filesystem::path folder = ledger.output_of(writer, "0").parent_path();
    detail::concerning(node.title(), [&] {
      detail::require_usable_folder(folder);
      check_convention(ledger, writer);
      std::error_code absent;
      const bool is_input =
          equivalent(folder, is_directory(input) ? input : absolute(input).parent_path(), absent);
      if (is_input && node.extension() == ".npy")
        detail::fail("it would write among its input, in {}", folder.string());
    });
  }
}

}  // namespace

Run::Run(Pipeline& pipeline, const std::filesystem::path& system_file, const Options& options)
    : ledger_(std::make_shared<Ledger>(system_file, options)) {
  if (options.follow && !(*options.follow > 0))
    detail::fail("follow is {}, but must be a positive number of seconds", *options.follow);
  check_outputs(*ledger_);
  std::unique_ptr<Block> source = chunk_source(ledger_);
  for (const std::string& line : ledger_->report().conventions) log(Severity::notice, line);
  if (only_documents()) {
    log(Severity::notice, "the graph sets document, so it is only checked");
  } else {
    const Builder builder(pipeline, ledger_, std::move(source));
  }
}

bool Run::only_documents() const { return ledger_->graph.only_documents; }

Report Run::report() const { return ledger_->report(); }

}  // namespace bifrost::das
