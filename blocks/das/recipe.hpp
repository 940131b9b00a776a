#pragma once

#include <bifrost/blocks/das/graph.hpp>
#include <bifrost/blocks/das/witsml.hpp>

namespace bifrost::das {

/// Which nodes of a graph become blocks, and how they are joined.
struct Wiring {
  /// Without a GPU, the copies to and from it are nothing.
  Wiring(const Graph& graph, bool has_gpu);

  /// For each node, the one whose block gives its value.
  std::vector<std::size_t> sources;
  /// Whether a writer depends on its block.
  std::vector<bool> is_needed;
  /// For a transform that only bands are taken from: those nodes. It then gives all their columns,
  /// so that the spectrum never leaves the cache.
  std::map<std::size_t, std::vector<std::size_t>> band_readers;
};

/// What each node of a graph does to chunks of one kind.
struct Recipe {
  /// Throws, naming the node, if the graph does not fit them.
  Recipe(const Graph& graph, const Wiring& wiring, const Field& chunk, const Call& settings);

  bool is_for(const Field& chunk) const;

  /// By the nodes' places.
  std::vector<Step> steps;
  std::map<std::size_t, WitsmlLog> logs;
  bool is_for_remnants;
};

}  // namespace bifrost::das
