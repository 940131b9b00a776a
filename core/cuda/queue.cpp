#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <map>
#include <mutex>
#include <utility>

namespace bifrost {
namespace detail::cuda {
namespace {

// These outlast the thread's streams, so that destructors can still look at them.
thread_local int selected_gpu = 0;
thread_local bool busy = false;
/// The user has a stream, and may queue work that we do not see.
thread_local bool lent = false;
thread_local bool rehearsing = false;

/// The end of what was queued on another GPU, until this one's stream is needed and waits for it.
/// A GPU that gets no work is thus never opened.
thread_local Event carried;

/// By GPU: the user's streams, which stand in for the thread's own.
std::map<int, Handle>& borrowed_streams() {
  thread_local std::map<int, Handle> streams;
  return streams;
}
thread_local bool has_borrowed = false;

class Streams {
 public:
  Streams() = default;
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  // What a thread has made is thus ready for whoever joins it.
  ~Streams() {
    for (const auto& entry : by_gpu_) {
      ignoring_errors([&] {
        runtime().driver->enter(entry.first);
        runtime().driver->synchronize_stream(entry.second);
        runtime().driver->destroy_stream(entry.second);
      });
    }
    busy = lent = false;
  }

  Handle current() {
    Driver& entered = driver();
    const auto found = by_gpu_.find(selected_gpu);
    if (found != by_gpu_.end()) return found->second;
    return by_gpu_.emplace(selected_gpu, entered.create_stream()).first->second;
  }

 private:
  std::map<int, Handle> by_gpu_;
};

class EventPool {
 public:
  static EventPool& shared() {
    static auto* const pool = new EventPool;
    return *pool;
  }

  /// An event of this thread's GPU. Recording it again does not disturb streams that wait for it.
  std::shared_ptr<void> take() {
    return {spare_or_new(), [this, gpu = selected_gpu](Handle event) {
              const std::lock_guard lock(mutex_);
              spare_[gpu].push_back(event);
            }};
  }

 private:
  Handle spare_or_new() {
    std::unique_lock lock(mutex_);
    std::vector<Handle>& spare = spare_[selected_gpu];
    if (spare.empty()) {
      lock.unlock();
      return driver().create_event();
    }
    Handle event = spare.back();
    spare.pop_back();
    return event;
  }

  std::mutex mutex_;
  std::map<int, std::vector<Handle>> spare_;
};

}  // namespace

Handle stream() {
  thread_local Streams streams;
  Handle current = streams.current();
  if (has_borrowed && borrowed_streams().contains(selected_gpu))
    current = borrowed_streams()[selected_gpu];
  busy = true;
  if (const Event earlier = std::exchange(carried, {})) earlier.wait_on_gpu();
  return current;
}

void select_gpu(int gpu) {
  if (gpu == selected_gpu) return;
  carried = Event::now();
  selected_gpu = gpu;
  busy = false;
  if (lent) stream();
}

OnGpu::~OnGpu() {
  ignoring_errors([this] { select_gpu(before_); });
  selected_gpu = before_;
}

Event Event::now() {
  if (!busy && !lent) return carried;
  Event event;
  event.gpu_ = selected_gpu;
  event.handle_ = EventPool::shared().take();
  driver().record(event.handle_.get(), stream());
  return event;
}

void Event::wait_on_gpu() const {
  if (handle_) driver().wait_for(handle_.get(), stream());
}

void Event::wait_on_host() const {
  if (!handle_) return;
  Driver& owner = *runtime().driver;
  owner.visit(gpu_, [&] { owner.synchronize_event(handle_.get()); });
}

Rehearsal::Rehearsal() { rehearsing = true; }
Rehearsal::~Rehearsal() { rehearsing = false; }
bool Rehearsal::active() { return rehearsing; }

}  // namespace detail::cuda

namespace cuda = detail::cuda;

void set_gpu(int gpu) {
  if (gpu < 0) detail::fail("the GPU's number is {}, but cannot be negative", gpu);
  if (cuda::available()) cuda::check_gpu(gpu);
  cuda::select_gpu(gpu);
}

int current_gpu() { return cuda::selected_gpu; }

void synchronize() {
  if (!cuda::busy && !cuda::lent) return std::exchange(cuda::carried, {}).wait_on_host();
  cuda::driver().synchronize_stream(cuda::stream());
  cuda::busy = false;
}

void* gpu_stream() {
  if (!cuda::available()) return nullptr;
  cuda::Handle stream = cuda::stream();
  cuda::lent = true;
  return stream;
}

void set_gpu_stream(std::optional<void*> stream) {
  if (!cuda::available()) return;
  // A handle that is no stream fails here, and not in every later call.
  if (stream) cuda::driver().synchronize_stream(*stream);
  const cuda::Event before = cuda::Event::now();
  std::map<int, cuda::Handle>& borrowed = cuda::borrowed_streams();
  if (stream) {
    borrowed[cuda::selected_gpu] = *stream;
    cuda::lent = true;
  } else {
    borrowed.erase(cuda::selected_gpu);
  }
  cuda::has_borrowed = !borrowed.empty();
  before.wait_on_gpu();
}

}  // namespace bifrost
