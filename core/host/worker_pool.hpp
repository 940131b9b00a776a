#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <cstdint>
#include <memory>
#include <vector>

namespace bifrost {

/// Threads that help whoever calls `run`. Several threads may call it at once.
class WorkerPool {
 public:
  /// `nthread` counts the caller; 0 means one per core. The helpers stay on `cores`, if given.
  explicit WorkerPool(int nthread = 0, const std::vector<int>& cores = {});
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  /// The pool that array operations use.
  static WorkerPool& shared();
  /// Gives the calling thread a pool of its own in place of that: itself, and a helper for each of
  /// `cores` but the first. An empty list takes it away.
  static void use_for_this_thread(const std::vector<int>& cores);

  int nthread() const;

  /// Calls `task` once for each index below `ntask`, and rethrows the first exception.
  void run(std::int64_t ntask, FunctionRef<void(std::int64_t)> task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bifrost
