#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <memory>

namespace bifrost::detail {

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

}  // namespace bifrost::detail
