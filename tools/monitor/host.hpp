#pragma once

#include <hwloc.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace bifrost::monitor {

/// The cores of a host, or of a copy of its proc and sys. They have the operating system's numbers.
class Host {
 public:
  explicit Host(const std::filesystem::path& root);

  std::vector<int> all_cores() const;
  /// From words such as "2-5,8", in their order. Throws unless the host has them all.
  std::vector<int> parse_cores(const std::vector<std::string>& words) const;

  /// With the core itself.
  std::vector<int> siblings_of(int core) const;
  /// Those on its last-level cache.
  std::vector<int> cache_mates_of(int core) const;
  std::vector<int> numa_nodes_of(int core) const;
  /// -1 if it is not known.
  int package_of(int core) const;

 private:
  hwloc_obj_t processor(int core) const;

  std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> topology_{
      nullptr, hwloc_topology_destroy};
};

/// From the kernel's form, such as "0-3,8". Empty if it is not that.
std::vector<int> listed_cores(std::string_view text);

}  // namespace bifrost::monitor
