// What OpenBLAS does for us, on the calling thread. Any thread may call it.
#pragma once

#include <bifrost/core/host/gemm.hpp>
#include <string>

namespace bifrost::detail::blas {

struct Library {
  /// One product, of a floating type.
  void (*multiply)(const Gemm& gemm);
  void (*use_one_thread)();
  /// Its version, and the processor whose kernels it chose.
  std::string (*describe)();
};

const Library& library();

}  // namespace bifrost::detail::blas
