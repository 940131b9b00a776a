#include <bifrost/blocks/pipeline/lambda_blocks.hpp>
#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {
namespace {

using detail::fail;
using detail::Node;

using detail::message_of;

std::string place_text(std::source_location where) {
  if (where.line() == 0) return "";
  return fmt::format(" (added at {}:{})", where.file_name(), where.line());
}

Scope inherited(Scope inner, const Scope& outer) {
  const auto check = [](std::string_view option, std::optional<Index> value, Index least) {
    if (value && *value < least) fail("{} is {}, but must be at least {}", option, *value, least);
  };
  check("gulp_nframe", inner.gulp_nframe, 1);
  check("buffer_nframe", inner.buffer_nframe, 1);
  check("buffer_factor", inner.buffer_factor, 1);
  check("buffer_nbyte", inner.buffer_nbyte, 0);
  check("gpu", inner.gpu, 0);
  const auto inherit = [&](auto member) {
    if (!(inner.*member)) inner.*member = outer.*member;
  };
  if (!inner.buffer_factor) inherit(&Scope::buffer_nframe);
  inherit(&Scope::gulp_nframe);
  inherit(&Scope::buffer_factor);
  inherit(&Scope::buffer_nbyte);
  inherit(&Scope::gpu);
  inherit(&Scope::fuse);
  inherit(&Scope::guarantee);
  if (inner.core.numbers.empty()) inner.core = outer.core;
  const bool both_named = !outer.name.empty() && !inner.name.empty();
  inner.name = outer.name + (both_named ? "/" : "") + inner.name;
  return inner;
}

// Checks the number of inputs, and gives the number of outputs.
int count_outputs(const Block& block, std::size_t ninput) {
  const auto* multi = dynamic_cast<const MultiBlock*>(&block);
  const bool is_source = multi == nullptr && dynamic_cast<const OperationBlock*>(&block) == nullptr;
  const bool takes_many = multi != nullptr && dynamic_cast<const SinkBlock*>(multi) == nullptr &&
                          dynamic_cast<const TransformBlock*>(multi) == nullptr;
  if (is_source && ninput > 0) fail("{} is a source, and takes no input", block.type());
  if (!is_source && ninput == 0) fail("{} needs an input: start with a source", block.type());
  if (ninput > 1 && !takes_many) fail("{} takes one input, not {}", block.type(), ninput);
  return multi == nullptr ? 1 : multi->noutput();
}

Node& node_with_output(detail::Graph& graph, const Block* block, int output) {
  const auto node =
      std::ranges::find(graph.nodes, block, [](const Node& each) { return each.block.get(); });
  if (node == graph.nodes.end()) fail("a stream belongs to another pipeline");
  if (node->outputs.empty()) fail("{} is a sink, and has no output", node->name);
  if (output < 0 || output >= std::ssize(node->outputs)) {
    fail("{} has {} outputs, so there is none numbered {}", node->name, node->outputs.size(),
         output);
  }
  return *node;
}

void require_unstarted(const detail::Graph& graph) {
  if (graph.started) fail("a pipeline runs once, and cannot be changed after it has started");
}

}  // namespace

std::string detail::message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

BlockError::BlockError(const std::string& block, std::exception_ptr original,
                       std::source_location added_at)
    : Error(fmt::format("{}: {}{}", block, message_of(original), place_text(added_at))),
      details_(std::make_shared<Details>(Details{block, message_of(original), original})) {}

Pipeline::Pipeline(PipelineOptions options) : graph_(std::make_unique<detail::Graph>()) {
  graph_->budget = MemoryBudget(options.memory_limit);
  graph_->options = std::move(options);
}

Pipeline::~Pipeline() {
  // A reader of a tap would otherwise wait for a writer that never comes.
  if (!graph_->started) graph_->cancel();
  for (Node& node : graph_->nodes) node.changes.close();
}

std::vector<Stream> Pipeline::add_front(Block& block, const std::vector<Stream>& inputs,
                                        Scope scope) {
  std::unique_ptr<Block> front;
  auto* two_parts = dynamic_cast<TwoPartBlock*>(&block);
  if (two_parts != nullptr) {
    if (inputs.size() != 1) fail("{} takes one input, not {}", block.type(), inputs.size());
    front = two_parts->make_intake();
  } else if (dynamic_cast<RingSink*>(&block) != nullptr && inputs.size() == 1) {
    const Stream& input = inputs.front();
    const std::lock_guard lock(graph_->mutex);
    const detail::Outlet& outlet =
        node_with_output(*graph_, input.block_, input.output_).outputs[input.output_];
    if (!input.views_.empty() || outlet.ring.options().space != Space::system || outlet.tapped)
      front = make_operation("copy", [](Plan&) {}, Space::system);
  }
  if (!front) return inputs;
  const std::string whole = inherited(scope, graph_->scope).name;
  scope.name += "." + front->type();
  const Block& added = add(std::move(front), inputs, scope);
  const std::lock_guard lock(graph_->mutex);
  graph_->nodes.back().part_of = whole;
  return two_parts != nullptr ? std::vector<Stream>() : std::vector<Stream>{added};
}

Block& Pipeline::add(std::unique_ptr<Block> block, const std::vector<Stream>& given_inputs,
                     const Scope& scope) {
  detail::Graph& graph = *graph_;
  if (!block) fail("a null block cannot be added");
  std::unique_lock lock(graph.mutex);
  require_unstarted(graph);
  Scope named = scope;
  if (named.name.empty())
    named.name = fmt::format("{}_{}", block->type(), graph.type_counts[block->type()]++);
  const Scope resolved = inherited(named, graph.scope);
  if (std::ranges::count(graph.nodes, resolved.name, &Node::name) > 0)
    fail("there already is a block called '{}'", resolved.name);
  lock.unlock();
  const std::vector<Stream> inputs = add_front(*block, given_inputs, named);
  lock.lock();
  const int noutput = count_outputs(*block, inputs.size());
  std::vector<detail::Edge> edges;
  edges.reserve(inputs.size());
  for (const Stream& input : inputs) {
    edges.push_back(
        {&node_with_output(graph, input.block_, input.output_), input.output_, input.views_});
  }

  RingOptions ring{.storage = graph.options.ring_storage, .budget = graph.budget};
  ring.gpu = current_gpu();
  if (!edges.empty()) {
    ring.space = edges[0].ring().options().space;
    ring.gpu = edges[0].ring().options().gpu;
  }
  ring.space = block->output_space().value_or(ring.space);
  ring.gpu = resolved.gpu.value_or(ring.gpu);
  const bool uses_gpu =
      detail::needs_driver(ring.space) || std::ranges::any_of(edges, [](const detail::Edge& edge) {
        return detail::needs_driver(edge.ring().options().space);
      });
  if (uses_gpu) detail::concerning(resolved.name, [&] { detail::cuda::check_gpu(ring.gpu); });
  if (!resolved.core.numbers.empty()) ring.core = resolved.core.numbers.front();

  std::vector<detail::Outlet> outlets;
  for (int output = 0; output < noutput; ++output) {
    ring.name = noutput == 1 ? resolved.name : fmt::format("{}:{}", resolved.name, output);
    outlets.push_back({Ring(ring)});
  }

  Node& node = graph.nodes.emplace_back();
  node.graph = &graph;
  node.block = std::move(block);
  node.block->node_ = &node;
  node.name = resolved.name;
  node.type = node.block->type();
  node.is_best_effort = node.block->is_best_effort();
  node.changes.attach(*node.block);
  node.scope = resolved;
  node.gpu = ring.gpu;
  if (uses_gpu) node.work.name = node.name.c_str();
  node.inputs = std::move(edges);
  node.outputs = std::move(outlets);
  for (const detail::Edge& edge : node.inputs) ++edge.from->outputs[edge.output].nconsumer;

  lock.unlock();
  try {
    if (auto* sink = node.as<RingSink>()) {
      node.inputs.front().ring().make_shareable();
      sink->on_ring(node.inputs.front().ring());
    }
    node.block->on_added();
  } catch (...) {
    const std::scoped_lock both(graph.history_mutex, graph.mutex);
    for (const detail::Edge& edge : node.inputs) --edge.from->outputs[edge.output].nconsumer;
    graph.nodes.pop_back();
    throw;
  }
  return *node.block;
}

Pipeline::ScopeGuard::ScopeGuard(Pipeline& pipeline, const Scope& scope)
    : graph_(*pipeline.graph_),
      outer_(std::exchange(graph_.scope, inherited(scope, graph_.scope))) {}

Pipeline::ScopeGuard::~ScopeGuard() { graph_.scope = std::move(outer_); }

Ring Pipeline::tap(const Stream& stream) {
  const std::lock_guard lock(graph_->mutex);
  Node& node = node_with_output(*graph_, stream.block_, stream.output_);
  detail::Outlet& outlet = node.outputs[stream.output_];
  const auto ends_with_it = [&](const detail::Group& group) { return group.back() == &node; };
  if (!graph_->started) {
    outlet.tapped = true;
  } else if (std::ranges::none_of(graph_->groups(), ends_with_it)) {
    fail("{} is fused with the next block, and has no ring: tap it before the run", node.name);
  }
  return outlet.ring;
}

void Pipeline::protect_input(const std::filesystem::path& file) {
  const std::lock_guard lock(graph_->mutex);
  graph_->input_files.add(file);
}

void Pipeline::run() {
  {
    const std::lock_guard lock(graph_->mutex);
    require_unstarted(*graph_);
    graph_->started = true;
  }
  // Blocks may use arrays that this thread has prepared on a GPU.
  synchronize();
  detail::run(*graph_);
}

void Pipeline::shutdown_on_signals(const std::vector<int>& signals) {
  graph_->signals = std::make_unique<detail::SignalWatch>(signals);
}

void Pipeline::shutdown() { graph_->stop.request_stop(); }
void Pipeline::cancel() { graph_->cancel(); }
PipelineStatus Pipeline::status() const { return detail::status_of(*graph_); }

std::exception_ptr Pipeline::failure() const {
  const std::lock_guard lock(graph_->mutex);
  return graph_->failure;
}

std::vector<Block*> Pipeline::blocks() const {
  const std::lock_guard lock(graph_->mutex);
  std::vector<Block*> all;
  for (const Node& node : graph_->nodes) all.push_back(node.block.get());
  return all;
}

void Pipeline::change(const ChangeRequest& request, ChangeReply reply) {
  Node* node = nullptr;
  try {
    const std::lock_guard lock(graph_->mutex);
    node = &graph_->find(request.block);
  } catch (const Error& error) {
    if (reply) reply({.error = error.what()});
    return;
  }
  node->changes.request(request, std::move(reply));
}

std::future<ChangeAnswer> Pipeline::change(const ChangeRequest& request) {
  const auto promise = std::make_shared<std::promise<ChangeAnswer>>();
  std::future<ChangeAnswer> answer = promise->get_future();
  change(request, [promise](const ChangeAnswer& given) { promise->set_value(given); });
  return answer;
}

}  // namespace bifrost
