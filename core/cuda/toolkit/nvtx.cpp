#include <nvtx3/nvToolsExt.h>

#include <bifrost/core/cuda/libraries.hpp>
#include <mutex>

namespace bifrost::detail::cuda {

void ProfilerRange::push(const char* name) {
  // NVTX rewrites its table of functions on first use, without regard for other threads.
  static std::once_flag initialised;
  std::call_once(initialised, [] { nvtxInitialize(nullptr); });
  nvtxRangePushA(name);
}

void ProfilerRange::pop() { nvtxRangePop(); }

}  // namespace bifrost::detail::cuda
