#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bifrost {

/// The cache of kernels that were compiled at run time, for the CPU and for GPUs.
struct KernelCacheStatus {
  /// Empty if kernels are kept only in memory.
  std::string folder{};
  std::int64_t nbyte = 0;
  std::int64_t limit_nbyte = 0;
  /// What each kernel on disk is.
  std::vector<std::string> kernels{};
  /// How often this process has run a compiler.
  std::int64_t ncompiled = 0;
};

KernelCacheStatus kernel_cache_status();

/// Empties the cache, in memory and on disk. Kernels that are in use stay valid.
void clear_kernel_cache();
}  // namespace bifrost
