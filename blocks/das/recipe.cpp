#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/blocks/das/recipe.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/bands/band_sums.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <bifrost/core/ops/slice/slice.hpp>

namespace bifrost::das {
namespace {

bool is_same(const Dimension& a, const Dimension& b) {
  return a.length == b.length && a.rate == b.rate && *a.coordinates == *b.coordinates;
}

Step step_for(const GraphNode& node, const Call& call) {
  try {
    Step step = node.command.plan(call);
    if (node.passes_on()) {
      if (!node.command.is_built_in && !step.write) detail::fail("its step has no write");
      step.result = call.inputs[0];
      return step;
    }
    const Field& result = step.result;
    if (result.rows.length < 1 || result.columns.length < 1 ||
        (result.is_flat && result.columns.length != 1))
      detail::fail("its result would have the shape {}", result.shape().to_string());
    for (const Dimension* each : {&result.rows, &result.columns}) {
      if (each->coordinates && std::ssize(*each->coordinates) != each->length)
        detail::fail("an axis of its result has {} entries, but {} coordinates", each->length,
                     each->coordinates->size());
    }
    const bool fuses = node.command.fuses && node.inputs.size() == 1;
    if (!(fuses ? static_cast<bool>(step.extend) : static_cast<bool>(step.compute)))
      detail::fail("its step has no {}", fuses ? "extend" : "compute");
    return step;
  } catch (const detail::BeyondNyquist& error) {
    throw detail::BeyondNyquist(fmt::format("{}: {}", node.title(), error.what()));
  } catch (const Error& error) {
    detail::fail("{}: {}", node.title(), error.what());
  }
}

void merge_bands(const Graph& graph, const std::vector<Call>& calls, std::size_t transform,
                 const std::vector<std::size_t>& readers, std::vector<Step>& steps) {
  std::vector<detail::gpu::Band> all;
  for (const std::size_t reader : readers) {
    const std::string& command = graph.nodes[reader].command.name;
    const Index first = std::ssize(all);
    std::ranges::move(bands_of(command, calls[reader], false), std::back_inserter(all));
    steps[reader].extend = [command, call = calls[reader], first,
                            end = std::ssize(all)](Plan& plan) {
      extend(plan, SliceOptions{2, first, end});
      add_compat_level(plan, command, call);
    };
  }
  Step& step = steps[transform];
  step.result.dtype = "f64";
  step.result.columns = {std::ssize(all)};
  step.extend = [all](Plan& plan) { detail::add_band_sums_of_samples(plan, 2, all); };
}

}  // namespace

Wiring::Wiring(const Graph& graph, bool has_gpu) : is_needed(graph.nodes.size()) {
  for (const GraphNode& node : graph.nodes) {
    const bool copies = has_gpu && (node.is("to_gpu") || node.is("from_gpu"));
    sources.push_back(node.passes_on() && !copies ? sources[node.inputs[0]] : sources.size());
  }
  std::vector<bool> needs_spectrum(graph.nodes.size());
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const GraphNode& node = graph.nodes[i];
    if (!node.directory.empty()) is_needed[sources[i]] = true;
    if (node.directory.empty() && !is_needed[i]) continue;
    for (const std::size_t input : node.inputs) {
      const std::size_t source = sources[input];
      is_needed[source] = true;
      if (node.is("rms_from_fft") || node.is("multiple_calcs")) {
        band_readers[source].push_back(i);
      } else {
        needs_spectrum[source] = true;
      }
    }
  }
  std::erase_if(band_readers, [&](const auto& entry) {
    const GraphNode& node = graph.nodes[entry.first];
    const Value& axis = find(node.arguments, "axis");
    return !node.is("fft") || needs_spectrum[entry.first] ||
           (axis != Value(1) && axis != Value(-1));
  });
}

Recipe::Recipe(const Graph& graph, const Wiring& wiring, const Field& chunk, const Call& settings)
    : steps{{chunk}}, is_for_remnants(settings.is_remnant) {
  std::vector<Call> calls(graph.nodes.size(), settings);
  for (std::size_t i = 1; i < graph.nodes.size(); ++i) {
    const GraphNode& node = graph.nodes[i];
    Call& call = calls[i];
    call.arguments = node.arguments;
    call.title = node.title();
    for (const std::size_t input : node.inputs) call.inputs.push_back(steps[input].result);
    steps.push_back(step_for(node, call));
    if (node.is("write_witsml")) logs.try_emplace(i, call, false);
  }
  for (const auto& [transform, readers] : wiring.band_readers)
    merge_bands(graph, calls, transform, readers, steps);
}

bool Recipe::is_for(const Field& chunk) const {
  const Field& own = steps[0].result;
  return own.dtype == chunk.dtype && is_same(own.rows, chunk.rows) &&
         is_same(own.columns, chunk.columns);
}

}  // namespace bifrost::das
