#include <bifrost/blocks/pipeline/run/graph.hpp>

namespace bifrost::detail {
namespace {

constexpr int host = -1;

int place_of(const Ring& ring) { return on_gpu(ring.options().space) ? ring.options().gpu : host; }
int input_place(const Node& node) {
  return node.inputs.empty() ? host : place_of(node.inputs[0].ring());
}
bool moves_data(const Node& node) { return input_place(node) != place_of(node.outputs[0].ring); }

// Each transfer gets a stream of its own, so that it overlaps with kernels. The host work before an
// upload still joins it, and so writes straight into pinned memory.
bool keeps_transfers_apart(const Node& feeder, const Node& node) {
  return !moves_data(feeder) && (!moves_data(node) || input_place(node) == host);
}

bool joins_its_feeder(const Node& node) {
  if (node.as<OperationBlock>() == nullptr) return false;
  const Node& feeder = *node.inputs[0].from;
  if (feeder.as<OperationBlock>() == nullptr && feeder.as<RecordingSource>() == nullptr)
    return false;
  const Outlet& link = feeder.outputs[0];
  return node.may_fuse() && feeder.may_fuse() && node.guaranteed() && link.nconsumer == 1 &&
         !link.tapped && node.scope.core == feeder.scope.core && node.gpu == feeder.gpu &&
         keeps_transfers_apart(feeder, node);
}

double seconds(Index nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

}  // namespace

const Ring& Edge::ring() const { return from->outputs[output].ring; }

void Graph::cancel() {
  {
    const std::lock_guard lock(mutex);
    cancelled = true;
    for (const Node& node : nodes) {
      for (const Outlet& outlet : node.outputs) outlet.ring.cancel();
    }
  }
  // Only now, so that a source that stops cannot be mistaken for one that ended.
  stop.request_stop();
}

std::vector<Group> Graph::groups() {
  std::vector<Group> result;
  for (Node& node : nodes) {
    if (!joins_its_feeder(node)) {
      result.push_back({&node});
      continue;
    }
    const auto ends_with_feeder = [&](const Group& group) {
      return group.back() == node.inputs[0].from;
    };
    std::ranges::find_if(result, ends_with_feeder)->push_back(&node);
  }
  return result;
}

PipelineStatus status_of(Graph& graph) {
  const std::lock_guard lock(graph.mutex);
  PipelineStatus status;
  int thread = 0;
  for (const Group& group : graph.groups()) {
    for (const Node* node : group) {
      const Counters& counters = node->counters;
      status.blocks.push_back({.name = node->name,
                               .thread = thread,
                               .merged_into = node->merged_into,
                               .cores = node->scope.core.numbers,
                               .gpu = node->scope.gpu,
                               .nsequence = counters.nsequence.value(),
                               .ngulp = group.back()->counters.ngulp.value(),
                               .frames_in = counters.frames_in.value(),
                               .frames_expected = counters.frames_expected.value(),
                               .frames_out = counters.frames_out.value(),
                               .bytes_out = counters.bytes_out.value(),
                               .frames_lost = counters.frames_lost.value(),
                               .acquire_seconds = seconds(counters.acquire_ns.value()),
                               .reserve_seconds = seconds(counters.reserve_ns.value()),
                               .process_seconds = seconds(node->work.busy_ns),
                               .counters = node->block->counters()});
    }
    for (const Outlet& outlet : group.back()->outputs) status.rings.push_back(outlet.ring.status());
    ++thread;
  }
  return status;
}

}  // namespace bifrost::detail
