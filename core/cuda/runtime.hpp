#pragma once

#include <bifrost/core/cuda/libraries.hpp>

namespace bifrost::detail::cuda {

/// What this host has, found on first use and kept for the life of the process.
struct Runtime {
  std::unique_ptr<Driver> driver;
  std::unique_ptr<Compiler> compiler;
  /// Empty if no GPU is to be used, for the reason in `absence`.
  std::vector<GpuInfo> gpus;
  std::string absence;
  /// There is a driver, so the user probably expects a GPU, but it cannot be used.
  bool is_broken = false;
};

/// Throws only if BIFROST_DEVICE makes no sense.
const Runtime& runtime();

/// Whether BIFROST_DEVICE demands a GPU. This loads nothing.
bool is_required();

/// Whether there is a GPU to use. Throws if BIFROST_DEVICE demands one and there is none.
bool available();

/// Like `available`, and if the CPU must stand in, says so once.
bool available_or_notice();

void check_gpu(int gpu);

/// The driver, with this thread's GPU entered.
Driver& driver();

/// For this thread and its GPU, which keep their latest plans. Valid until the next call.
FftPlan& fft_plan(const FftPlan::Problem& problem);

/// For this thread and its GPU.
Blas& blas();

/// For destructors: waits until every GPU is idle, and then releases something of one of them.
void release_when_idle(int gpu, FunctionRef<void(Driver&)> release) noexcept;

/// For destructors. A GPU that has failed says so again at the next call.
template <class Action>
void ignoring_errors(const Action& action) noexcept {
  try {
    action();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace bifrost::detail::cuda
