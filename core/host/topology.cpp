#include <hwloc.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/topology.hpp>
#include <cerrno>
#include <memory>
#include <set>

namespace bifrost {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap empty_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

// Loaded on first use: it takes milliseconds, and most jobs never bind anything.
hwloc_topology_t topology() {
  static hwloc_topology* const loaded = [] {
    hwloc_topology_t result = nullptr;
    if (hwloc_topology_init(&result) != 0 || hwloc_topology_load(result) != 0) {
      detail::fail("hwloc cannot read this host's topology: {}", detail::system_message(errno));
    }
    return result;
  }();
  return loaded;
}

hwloc_obj_t processor(int core) {
  hwloc_obj_t found =
      core < 0 ? nullptr : hwloc_get_pu_obj_by_os_index(topology(), static_cast<unsigned>(core));
  if (found == nullptr) {
    detail::fail("core {} is not available: this process has {} cores, numbered from {} to {}",
                 core, available_cores().size(), available_cores().front(),
                 available_cores().back());
  }
  return found;
}

// Read at load, before the program can have narrowed its main thread.
[[maybe_unused]] const bool cores_read_at_load = !available_cores().empty();

}  // namespace

const std::vector<int>& available_cores() {
  static const std::vector<int> cores = [] {
    std::vector<int> result;
    std::vector<cpu_set_t> sets(16);
    const std::size_t nbyte = sets.size() * sizeof(cpu_set_t);
    if (sched_getaffinity(getpid(), nbyte, sets.data()) != 0) return std::vector<int>{0};
    for (std::size_t core = 0; core < nbyte * 8; ++core) {
      if (CPU_ISSET_S(core, nbyte, sets.data())) result.push_back(static_cast<int>(core));
    }
    return result;
  }();
  return cores;
}

void bind_thread(const std::vector<int>& cores) {
  const Bitmap set = empty_bitmap();
  for (const int core : cores.empty() ? available_cores() : cores) {
    hwloc_bitmap_or(set.get(), set.get(), processor(core)->cpuset);
  }
  if (hwloc_set_cpubind(topology(), set.get(), HWLOC_CPUBIND_THREAD) != 0) {
    detail::fail("cannot bind a thread to its cores: {}", detail::system_message(errno));
  }
}

std::vector<int> thread_cores() {
  const Bitmap set = empty_bitmap();
  if (hwloc_get_cpubind(topology(), set.get(), HWLOC_CPUBIND_THREAD) != 0) {
    detail::fail("cannot read a thread's cores: {}", detail::system_message(errno));
  }
  std::vector<int> cores;
  for (int core = hwloc_bitmap_first(set.get()); core >= 0;
       core = hwloc_bitmap_next(set.get(), core)) {
    cores.push_back(core);
  }
  return cores;
}

int numa_node_of(int core) { return std::max(0, hwloc_bitmap_first(processor(core)->nodeset)); }

void place_memory(void* start, std::size_t nbyte, int core) {
  const hwloc_nodeset_t nodes = processor(core)->nodeset;
  if (hwloc_get_nbobjs_by_type(topology(), HWLOC_OBJ_NUMANODE) < 2) return;
  if (hwloc_set_area_membind(topology(), start, nbyte, nodes, HWLOC_MEMBIND_BIND,
                             HWLOC_MEMBIND_BYNODESET) != 0) {
    detail::warn("cannot place memory near core {}: {}", core, detail::system_message(errno));
  }
}

// Not through hwloc, which would ask about every page, and is slow to load.
std::vector<int> numa_nodes_of(const void* start, std::size_t nbyte) {
  constexpr std::size_t nsample = 16;
  std::array<const std::byte*, nsample> pages{};
  for (std::size_t i = 0; i < nsample; ++i)
    pages[i] = static_cast<const std::byte*>(start) + i * (nbyte / nsample);
  std::array<int, nsample> found{};
  if (syscall(SYS_move_pages, 0, nsample, pages.data(), nullptr, found.data(), 0) != 0) return {};
  const std::set<int> nodes(found.begin(), found.end());
  return {nodes.lower_bound(0), nodes.end()};
}

std::size_t cache_nbyte() {
  static const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return static_cast<std::size_t>(reported > 0 ? std::clamp(reported, 256L << 10, 2L << 20)
                                               : 512L << 10);
}

}  // namespace bifrost
