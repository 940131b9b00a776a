#pragma once

#include <bifrost/core/cuda/libraries.hpp>

// The calling thread's queue of GPU work: a stream on each GPU that it uses.

namespace bifrost::detail::cuda {

/// The stream on which to queue something now.
Handle stream();

/// Like `set_gpu`, but it neither checks the number nor loads the driver.
void select_gpu(int gpu);

/// Works on another GPU while it lives.
class OnGpu {
 public:
  explicit OnGpu(int gpu) : before_(current_gpu()) { select_gpu(gpu); }
  ~OnGpu();
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;

 private:
  int before_;
};

/// A point in some thread's queue. An empty one has already passed.
class Event {
 public:
  Event() = default;
  /// After all that this thread has queued. Empty if it has nothing under way.
  static Event now();

  explicit operator bool() const { return handle_ != nullptr; }
  /// What this thread queues from now on runs after the event.
  void wait_on_gpu() const;
  void wait_on_host() const;

 private:
  std::shared_ptr<void> handle_;
  int gpu_ = 0;
};

/// While it lives, this thread's kernels are compiled, its transforms planned and its scratch
/// memory allocated, but nothing is queued and no data are touched.
class Rehearsal {
 public:
  Rehearsal();
  ~Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  static bool active();
};

}  // namespace bifrost::detail::cuda
