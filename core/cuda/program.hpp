#pragma once

#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/host/function_ref.hpp>
#include <initializer_list>

namespace bifrost::detail::cuda {

/// A macro that a kernel file is compiled with.
struct Constant {
  std::string_view name;
  Size value;
};

/// Kernels that are compiled for this thread's GPU, by way of the kernel cache.
class Program {
 public:
  /// From one of the library's `.cu` files.
  Program(std::string_view file, std::initializer_list<Constant> constants);

  /// If the source is wrong, `explain` turns the compiler's log into the error's message.
  Program(const std::string& source, const std::string& summary,
          FunctionRef<std::string(const std::string& log)> explain);

  /// Queues a kernel, which takes one struct.
  void launch(const char* kernel, Grid grid, const void* argument) const;

 private:
  std::shared_ptr<void> module_;
};

}  // namespace bifrost::detail::cuda
