#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <memory>
#include <string>

namespace bifrost::detail {

/// The path of the compiler that `HostProgram` would use. Throws if there is none.
std::string host_compiler();

/// Code that the system's compiler has built for this processor, by way of the kernel cache.
class HostProgram {
 public:
  /// If the source is wrong, `explain` turns the compiler's log into the error's message.
  HostProgram(const std::string& source, const std::string& summary,
              FunctionRef<std::string(const std::string& log)> explain);

  void* symbol(const char* name) const;

 private:
  std::shared_ptr<void> library_;
};

/// Loads a shared library from its bytes. The result is a handle for `dlsym`.
std::shared_ptr<void> load_library(const std::string& binary);

}  // namespace bifrost::detail
