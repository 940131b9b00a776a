#include <bifrost/blocks/pipeline/run/graph.hpp>

namespace bifrost::detail {
namespace {

double as_seconds(Index nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

void add_ports(BlockStatus& block, const Node& node, bool is_last) {
  for (const Edge& edge : node.inputs) {
    InputStatus& input = block.inputs.emplace_back(
        InputStatus{edge.ring().options().name, edge.from->name, {}, edge.header});
    for (const View& view : edge.views) input.views.push_back(view.name);
  }
  for (const Outlet& outlet : node.outputs) {
    block.outputs.push_back({.ring = outlet.ring.options().name,
                             .space = outlet.ring.options().space,
                             .fused = !is_last,
                             .sequence = outlet.header ? outlet.header->name : "",
                             .summary = outlet.header ? outlet.header->summary() : "",
                             .header = outlet.header});
  }
}

void add_group(PipelineStatus& status, const Group& group, int thread) {
  const Node& first = *group.front();
  const double acquire = as_seconds(first.clock.waits[0].total_ns());
  const double reserve = as_seconds(first.clock.waits[1].total_ns());
  const double busy = std::max(0.0, as_seconds(first.clock.running.total_ns()) - acquire - reserve);
  const bool is_tiled = first.as<MultiBlock>() == nullptr && first.as<SourceBlock>() == nullptr;
  const int core = group.back()->counters.last_core;
  for (const Node* node : group) {
    const Counters& counters = node->counters;
    BlockStatus& block = status.blocks.emplace_back();
    block.name = node->name;
    block.type = node->type;
    block.thread = thread;
    block.merged_into = node->merged_into;
    block.cores = node->scope.core.numbers;
    if (core >= 0) block.last_core = core;
    block.gpu = node->work.name != nullptr ? node->gpu : node->scope.gpu;
    block.best_effort = node->is_best_effort && !node->guaranteed();
    block.finished = first.has_finished;
    block.nsequence = counters.nsequence.value();
    block.ngulp = group.back()->counters.ngulp.value();
    block.frames_in = counters.frames_in.value();
    block.bytes_in = counters.bytes_in.value();
    if (node->as<RingSink>() != nullptr) {
      block.frames_in = node->inputs.front().from->counters.frames_out.value();
      block.bytes_in = node->inputs.front().from->counters.bytes_out.value();
    }
    block.frames_expected = counters.frames_expected.value();
    block.frames_out = counters.frames_out.value();
    block.bytes_out = counters.bytes_out.value();
    block.frames_lost = counters.frames_lost.value();
    block.acquire_seconds = node == &first ? acquire : 0;
    block.reserve_seconds = node == group.back() ? reserve : 0;
    block.process_seconds = is_tiled ? as_seconds(node->work.busy.total_ns()) : busy;
    block.busy_seconds = busy;
    block.live = node->changes.values();
    block.logs = node->logs;
    add_ports(block, *node, node == group.back());
  }
}

RingStatus ring_status(const Graph& graph, const Outlet& outlet) {
  RingStatus ring = outlet.ring.status();
  if (outlet.planned_nbyte > 0) {
    ring.nringlet = outlet.header->nringlet();
    ring.capacity_nbyte = outlet.planned_nbyte / ring.nringlet;
  }
  for (const Node& node : graph.nodes) {
    for (const Edge& edge : node.inputs) {
      if (&edge.ring() != &outlet.ring) continue;
      const auto reader = std::ranges::find(ring.readers, edge.reader_id, &ReaderStatus::id);
      if (reader != ring.readers.end()) reader->block = node.name;
    }
  }
  return ring;
}

}  // namespace

PipelineStatus status_of(Graph& graph) {
  const std::lock_guard in_turn(graph.history_mutex);
  PipelineStatus status;
  std::vector<const Block*> blocks;
  {
    const std::lock_guard lock(graph.mutex);
    status = {.name = graph.options.name,
              .state = graph.ended                   ? "ended"
                       : !graph.started              ? "built"
                       : graph.stop.stop_requested() ? "stopping"
                                                     : "running",
              .stopped = graph.stop.stop_requested(),
              .seconds = as_seconds(graph.run_time.total_ns()),
              .memory_nbyte = graph.planned_nbyte.value_or(graph.budget.used()),
              .url = graph.url};
    if (graph.partner) status.rank = graph.partner->place();
    int thread = 0;
    for (const Group& group : graph.groups()) {
      add_group(status, group, thread++);
      for (const Node* node : group) blocks.push_back(node->block.get());
      for (const Outlet& outlet : group.back()->outputs)
        status.rings.push_back(ring_status(graph, outlet));
    }
  }
  // Outside the lock, so that a block that is slow to answer holds up no other.
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    status.blocks[i].counters = blocks[i]->counters();
    count_loss(status.blocks[i]);
  }
  graph.history.complete(status);
  return status;
}

}  // namespace bifrost::detail
