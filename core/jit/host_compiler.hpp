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
  /// Works on the items from `begin` up to `end`.
  using Entry = void(const void* arguments, long long begin, long long end);

  /// If the source is wrong, `explain` turns the compiler's log into the error's message.
  /// With `rounds_each_step`, a product is never fused with a sum.
  HostProgram(const std::string& source, const std::string& summary,
              FunctionRef<std::string(const std::string& log)> explain, bool rounds_each_step);

  Entry* entry(const char* name) const { return reinterpret_cast<Entry*>(symbol(name)); }
  /// Throws if the code divides an integer by zero.
  static void call(Entry* entry, const void* arguments, long long begin, long long end);

 private:
  void* symbol(const char* name) const;

  std::shared_ptr<void> library_;
};

/// Loads a shared library from its bytes. The result is a handle for `dlsym`.
std::shared_ptr<void> load_library(const std::string& binary);

}  // namespace bifrost::detail
