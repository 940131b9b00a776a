#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

// A GPU that does the least that cuda.h promises: work runs only when something waits for it, so a
// missing wait shows as stale data.

namespace emulated {

/// From the environment variable EMULATOR_<name>.
long setting(const std::string& name, long fallback);

struct Stream;

/// After that many pieces of a stream's work.
struct Mark {
  std::shared_ptr<Stream> stream;
  std::uint64_t position = 0;
};

struct Stream : std::enable_shared_from_this<Stream> {
  int gpu = 0;
  std::deque<std::function<void()>> pending;
  std::uint64_t ndone = 0;

  Mark mark() { return {shared_from_this(), ndone + pending.size()}; }
};

struct Machine {
  std::mutex mutex;
  bool initialised = false;
  /// As on a real GPU, a kernel's fault fails every later call.
  CUresult fault = CUDA_SUCCESS;
  /// Destroyed ones stay until their work is done.
  std::vector<std::shared_ptr<Stream>> streams;

  void queue(Stream& stream, std::function<void()> work);
  void run_to(const Mark& mark);
};

Machine& machine();

/// The GPU of each context that the thread has pushed, or -1.
std::vector<int>& context_stack();
inline int current_gpu() { return context_stack().back(); }

/// The body of a call that needs a context.
CUresult in_context(const std::function<CUresult()>& body);

/// Null unless it is a live stream of the current context.
Stream* stream_of(CUstream handle);

/// Queues work that may use the memory of every GPU.
CUresult queue_transfer(CUstream handle, std::function<void()> work);

}  // namespace emulated
