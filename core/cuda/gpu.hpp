#pragma once

#include <cstdint>
#include <optional>
#include <string>

// Each thread has one queue of GPU work, which runs in order even when the thread changes GPU.

namespace bifrost {

struct GpuInfo {
  std::string name{};
  std::string pci_id{};
  /// The compute capability, such as 90 for sm_90.
  int architecture = 0;
  std::int64_t memory_nbyte = 0;
};

/// The GPUs that can be used; with none, the GPU spaces are host memory. Throws if BIFROST_DEVICE
/// demands one and there is none.
int gpu_count();
GpuInfo gpu_info(int gpu);

/// Chooses where this thread's new arrays go, and whose stream `gpu_stream` gives. At first 0.
void set_gpu(int gpu);
int current_gpu();

/// Waits for the GPU work that this thread has queued, and throws if any of it failed.
void synchronize();

/// This thread's `cudaStream_t`, for queueing work of your own. Null without a GPU.
void* gpu_stream();

/// Queues this thread's work for its present GPU on a `cudaStream_t` of yours, after what it has
/// queued so far. With nothing, it goes back to its own, which it must do before yours is
/// destroyed.
void set_gpu_stream(std::optional<void*> stream);

}  // namespace bifrost
