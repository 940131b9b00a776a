#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <cstddef>

namespace bifrost::bench {

/// The table of a module that calls MPI as plainly as can be.
struct BareMpi {
  /// Sends messages from rank 0 to rank 1. `buffer` gives the memory for each, and `arrived` is
  /// called on rank 1 after each.
  void (*transfer)(int nmessage, int nbyte, FunctionRef<std::byte*(int number)> buffer,
                   FunctionRef<void(const std::byte*)> arrived);
};

}  // namespace bifrost::bench
