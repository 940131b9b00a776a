#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/host.hpp>
#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/table.hpp>
#include <bifrost/tools/monitor/wording.hpp>

namespace bifrost::monitor {
namespace {

std::vector<int> members_of(hwloc_const_bitmap_t set) {
  std::vector<int> members;
  for (int i = hwloc_bitmap_first(set); i >= 0; i = hwloc_bitmap_next(set, i)) members.push_back(i);
  return members;
}

Value as_list(const std::vector<int>& numbers) {
  return Value::List(numbers.begin(), numbers.end());
}

}  // namespace

std::vector<int> listed_cores(std::string_view text) {
  std::vector<int> cores;
  for (text = detail::trim(text); !text.empty();) {
    const std::string_view part = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    const Index first = detail::parse_integer(part.substr(0, part.find('-'))).value_or(-1);
    const Index last = detail::parse_integer(part.substr(part.find('-') + 1)).value_or(-1);
    if (first < 0 || last < first || last > 1 << 16) return {};
    for (Index core = first; core <= last; ++core) cores.push_back(static_cast<int>(core));
  }
  return cores;
}

Host::Host(const std::filesystem::path& root) {
  if (std::error_code absent; root != "/" && exists(root / "sys/devices/system/cpu", absent)) {
    setenv("HWLOC_FSROOT", root.c_str(), 1);
    // Or else hwloc would also ask this host's processor.
    setenv("HWLOC_COMPONENTS", "linux,stop", 1);
  }
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) == 0) topology_.reset(topology);
  // Interrupts may go to cores that this process may not use.
  if (!topology_ ||
      hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
      hwloc_topology_load(topology) != 0)
    detail::fail("hwloc cannot read the topology: {}", detail::system_message(errno));
}

std::vector<int> Host::all_cores() const {
  return members_of(hwloc_topology_get_topology_cpuset(topology_.get()));
}

hwloc_obj_t Host::processor(int core) const {
  hwloc_obj_t found = hwloc_get_pu_obj_by_os_index(topology_.get(), core);
  if (found == nullptr)
    detail::fail("there is no core {}: the host has {}", core, core_list(all_cores()));
  return found;
}

std::vector<int> Host::parse_cores(const std::vector<std::string>& words) const {
  std::vector<int> cores;
  for (const std::string& word : words) {
    const std::vector<int> listed = listed_cores(word);
    if (listed.empty())
      throw command::UsageError(fmt::format("'{}' is not a list of cores, such as 2-5,8", word));
    for (const int core : listed) cores.push_back(static_cast<int>(processor(core)->os_index));
  }
  return cores;
}

std::vector<int> Host::siblings_of(int core) const {
  const hwloc_obj* physical =
      hwloc_get_ancestor_obj_by_type(topology_.get(), HWLOC_OBJ_CORE, processor(core));
  return physical == nullptr ? std::vector{core} : members_of(physical->cpuset);
}

std::vector<int> Host::cache_mates_of(int core) const {
  std::vector<int> mates;
  for (const hwloc_obj* above = processor(core); above != nullptr; above = above->parent) {
    if (hwloc_obj_type_is_dcache(above->type) != 0) mates = members_of(above->cpuset);
  }
  return mates;
}

std::vector<int> Host::numa_nodes_of(int core) const {
  return members_of(processor(core)->nodeset);
}

int Host::package_of(int core) const {
  const hwloc_obj* package =
      hwloc_get_ancestor_obj_by_type(topology_.get(), HWLOC_OBJ_PACKAGE, processor(core));
  return package == nullptr ? -1 : static_cast<int>(package->os_index);
}

void getsiblings(const HostArguments& arguments) {
  const Host host(arguments.root);
  Table table({{"CORE"},
               {"SIBLINGS", true},
               {"SHARES ITS LAST CACHE WITH", true},
               {"NUMA NODE"},
               {"PACKAGE"}});
  Value::List list;
  for (const int core :
       arguments.cores.empty() ? host.all_cores() : host.parse_cores(arguments.cores)) {
    std::vector<int> siblings = host.siblings_of(core);
    std::erase(siblings, core);
    const int package = host.package_of(core);
    table.add({std::to_string(core), siblings.empty() ? "none" : core_list(siblings),
               core_list(host.cache_mates_of(core)), core_list(host.numa_nodes_of(core)),
               package < 0 ? "" : std::to_string(package)});
    list.emplace_back(Value::Map{{"core", core},
                                 {"siblings", as_list(siblings)},
                                 {"last_cache", as_list(host.cache_mates_of(core))},
                                 {"numa_nodes", as_list(host.numa_nodes_of(core))},
                                 {"package", package < 0 ? Value() : package}});
  }
  if (arguments.json) return fmt::print("{}\n", Value(list).to_json(2));
  Lines lines;
  table.append_to(lines);
  print(lines);
}

}  // namespace bifrost::monitor
