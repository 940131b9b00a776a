#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <cstdint>
#include <memory>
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

namespace detail {

using Loaded = std::shared_ptr<void>;

/// What `make` gave for `key`, if that is recent enough to be still in memory.
Loaded remembered(const std::string& key, FunctionRef<Loaded()> make);

struct KernelRecipe {
  /// Everything that affects the binary: compiler, target, options and source.
  std::string identity;
  std::string summary;
  FunctionRef<std::string()> compile;
  FunctionRef<Loaded(const std::string& binary)> load;
};

/// Loads the binary from disk, or if it is missing or damaged, compiles and stores it.
Loaded load_or_compile(const KernelRecipe& recipe);

void forget_kernels();

}  // namespace detail
}  // namespace bifrost
