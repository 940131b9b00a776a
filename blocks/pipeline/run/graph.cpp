#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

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
  cancellation.request_stop();
  stop.request_stop();
}

void Graph::fail_with(const std::exception_ptr& error) {
  {
    const std::lock_guard lock(mutex);
    if (!failure) failure = error;
  }
  cancel();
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

Node& Graph::find(const std::string& name, std::string neighbour) {
  while (true) {
    const std::size_t slash = neighbour.rfind('/');
    neighbour.resize(slash == std::string::npos ? 0 : slash);
    const auto found =
        std::ranges::find(nodes, neighbour.empty() ? name : neighbour + "/" + name, &Node::name);
    if (found != nodes.end()) return *found;
    if (neighbour.empty()) break;
  }
  std::vector<std::string> names;
  for (const Node& node : nodes) names.push_back(node.name);
  fail("there is no block '{}'{}", name, suggestion(name, names));
}

}  // namespace bifrost::detail
