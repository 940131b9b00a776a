#include <cairo.h>
#include <fftw3.h>
#include <hwloc.h>
#include <hwy/highway.h>
#include <sndfile.h>
#include <sys/resource.h>

#include <bifrost/bifrost.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/host_compiler.hpp>
#include <bifrost/tools/doctor/findings.hpp>

namespace bifrost::doctor {
namespace {

using detail::format_bytes;

std::string setting_in(const std::string& file) {
  return std::string(detail::trim(detail::read_whole(file)));
}

Finding instruction_sets() {
  std::vector<std::string> names;
  bool is_wide = false;
  for (const std::int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE4, HWY_NEON}) {
    if ((hwy::SupportedTargets() & target) == 0) continue;
    names.emplace_back(target == HWY_AVX3   ? "AVX-512"
                       : target == HWY_NEON ? "NEON"
                                            : hwy::TargetName(target));
    is_wide = is_wide || target != HWY_SSE4;
  }
  return advise_unless(
      is_wide, "vector instructions", names.empty() ? "none" : detail::join(names),
      "Kernels are much faster with AVX2. In a virtual machine, pass the host's CPU through");
}

Findings topology() {
  hwloc_topology_t tree = nullptr;
  if (hwloc_topology_init(&tree) != 0 || hwloc_topology_load(tree) != 0) {
    return {
        {"topology", "unreadable", Verdict::advice, "Mount /sys, or the core option cannot work"}};
  }
  const std::shared_ptr<void> owner(tree, hwloc_topology_destroy);
  const auto count = [&](hwloc_obj_type_t type) { return hwloc_get_nbobjs_by_type(tree, type); };
  Findings findings{
      {"topology",
       fmt::format("sockets: {}, cores: {}, hardware threads: {}, of which this process may use {}",
                   count(HWLOC_OBJ_PACKAGE), count(HWLOC_OBJ_CORE), count(HWLOC_OBJ_PU),
                   available_cores().size())},
      {"second-level cache",
       format_bytes(static_cast<Index>(cache_nbyte())) + " a core is used for tiles"}};
  for (int i = 0; i < count(HWLOC_OBJ_NUMANODE); ++i) {
    const hwloc_obj* node = hwloc_get_obj_by_type(tree, HWLOC_OBJ_NUMANODE, i);
    std::array<char, 256> cores{};
    hwloc_bitmap_list_snprintf(cores.data(), cores.size(), node->cpuset);
    findings.push_back(
        {fmt::format("NUMA node {}", node->os_index),
         fmt::format("{}, cores {}",
                     format_bytes(static_cast<Index>(node->attr->numanode.local_memory)),
                     cores.data())});
  }
  return findings;
}

Finding locked_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const bool unlimited = limit.rlim_cur == RLIM_INFINITY;
  return advise_unless(
      unlimited || limit.rlim_cur >= 1 << 30, "locked memory",
      unlimited ? "unlimited" : format_bytes(static_cast<Index>(limit.rlim_cur)),
      "To keep buffers out of swap, add '* - memlock unlimited' to /etc/security/limits.conf, or "
      "LimitMEMLOCK=infinity to the service");
}

Finding socket_buffers(const std::string& name, const std::string& key) {
  constexpr Index wanted = 256 << 20;
  const auto nbyte = detail::parse_integer(setting_in("/proc/sys/net/core/" + key));
  return advise_unless(
      nbyte >= wanted, name, nbyte ? "at most " + format_bytes(*nbyte) : "unknown",
      fmt::format("For fast streams of packets, run: sysctl -w net.core.{}={}", key, wanted));
}

Finding huge_pages() {
  const std::string file = "/sys/kernel/mm/transparent_hugepage/enabled";
  const std::string choices = setting_in(file);
  const std::size_t start = choices.find('[') + 1;
  const std::string chosen =
      start == 0 ? "unavailable" : choices.substr(start, choices.find(']') - start);
  return advise_unless(
      chosen == "always" || chosen == "madvise", "transparent huge pages", chosen,
      "Large buffers fill several times faster with them. Run: echo madvise > " + file);
}

}  // namespace

Findings examine_processor() {
  const std::string model = detail::proc_value("/proc/cpuinfo", "model name");
  Findings findings{{"model", model.empty() ? "unknown" : model}, instruction_sets()};
  std::ranges::move(topology(), std::back_inserter(findings));
  return findings;
}

Findings examine_limits() {
  return {locked_memory(), socket_buffers("receiving socket buffers", "rmem_max"),
          socket_buffers("sending socket buffers", "wmem_max"), huge_pages()};
}

Findings examine_libraries() {
  const unsigned hwloc = hwloc_get_api_version();
  return {{"Bifrost", BIFROST_VERSION},
          {"FFTW", fftwf_version},
          {"Highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)},
          {"hwloc", fmt::format("interface {}.{}", hwloc >> 16, hwloc >> 8 & 0xFF)},
          {"libsndfile", sf_version_string()},
          {"Cairo", cairo_version_string()}};
}

Findings examine_compiler() {
  Findings findings;
  try {
    const Array result("f32", {64});
    map("result = sqrt(x)", {{"result", result}, {"x", 9.0F}}, {.func_name = "a trial of map"});
    if (result.at<float>({63}) != 3) detail::fail("it gives wrong results");
    findings.push_back({"compiler", detail::host_compiler()});
  } catch (const Error& error) {
    findings.push_back(
        {"compiler", error.what(), Verdict::advice,
         "Only map on the CPU needs one. Install g++, or name a compiler in BIFROST_CXX"});
  }
  const KernelCacheStatus cache = kernel_cache_status();
  findings.push_back(advise_unless(
      !cache.folder.empty(), "kernel cache",
      cache.folder.empty()
          ? "in memory only"
          : fmt::format("{}; kernels: {}, in {} of {}", cache.folder, cache.kernels.size(),
                        format_bytes(cache.nbyte), format_bytes(cache.limit_nbyte)),
      "Every run compiles anew. Set BIFROST_CACHE_DIR to a folder of your own, and "
      "BIFROST_KERNEL_CACHE_MIB above 0"));
  return findings;
}

}  // namespace bifrost::doctor
