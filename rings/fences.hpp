#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <deque>
#include <mutex>

namespace bifrost::detail {

/// The events of a ring that GPUs work on. A span is committed or released as soon as the work on
/// it is queued, so whoever comes next must also wait for that work. Safe from any thread.
class Fences {
 public:
  /// For device memory the next thread's queue waits. For pinned memory the thread itself does.
  explicit Fences(bool on_gpu) : on_gpu_(on_gpu) {}

  // These record that the calling thread has queued all its work on those offsets.
  void note_written(Range offsets) { note(written_, offsets); }
  void note_read(Range offsets) { note(read_, offsets); }

  void await_written(Range offsets);
  /// Waits until everything before `end` may be overwritten.
  void await_unused(Index end);

  /// Lets the ring's own host code touch bytes that this thread may have queued work on.
  void settle() const {
    if (!on_gpu_) synchronize();
  }

 private:
  struct Fence {
    Range offsets;
    cuda::Event passed;
  };

  void note(std::deque<Fence>& fences, Range offsets);
  void await(const std::vector<cuda::Event>& events) const;

  bool on_gpu_;
  std::mutex mutex_;
  /// In order of their offsets.
  std::deque<Fence> written_;
  std::deque<Fence> read_;
};

}  // namespace bifrost::detail
