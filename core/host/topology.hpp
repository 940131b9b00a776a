#pragma once

#include <cstddef>
#include <vector>

namespace bifrost {

/// The cores that this process may use, by the operating system's numbers.
const std::vector<int>& available_cores();

/// Confines the calling thread to `cores`. An empty list lets it run on any available core.
void bind_thread(const std::vector<int>& cores);

/// The cores on which the calling thread may run.
std::vector<int> thread_cores();

int numa_node_of(int core);

/// Asks for untouched pages to be placed on the NUMA node of `core`.
void place_memory(void* start, std::size_t nbyte, int core);

/// The NUMA nodes that hold a sample of those pages. Empty if the kernel does not say.
std::vector<int> numa_nodes_of(const void* start, std::size_t nbyte);

/// The size of one core's second-level cache.
std::size_t cache_nbyte();

}  // namespace bifrost
