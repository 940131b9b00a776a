#include <algorithm>
#include <bifrost/tests/emulator/machine.hpp>
#include <bifrost/tests/emulator/protection.hpp>
#include <cstdlib>
#include <map>

namespace emulated {

long setting(const std::string& name, long fallback) {
  const char* text = std::getenv(("EMULATOR_" + name).c_str());
  return text == nullptr ? fallback : std::strtol(text, nullptr, 10);
}

Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

std::vector<int>& context_stack() {
  // Calls still come while a thread's other storage is being destroyed.
  thread_local std::vector<int>* stack = nullptr;
  static auto* const all = new std::deque<std::vector<int>>;
  static std::mutex mutex;
  if (stack == nullptr) {
    const std::lock_guard lock(mutex);
    stack = &all->emplace_back(1, -1);
  }
  return *stack;
}

void Machine::queue(Stream& stream, std::function<void()> work) {
  // A real driver, too, blocks once it has about this much.
  constexpr std::size_t deepest = 1024;
  if (stream.pending.size() >= deepest) run_to({stream.shared_from_this(), stream.ndone + 1});
  stream.pending.push_back(std::move(work));
}

void Machine::run_to(const Mark& mark) {
  while (mark.stream && mark.stream->ndone < mark.position) {
    if (fault == CUDA_SUCCESS) mark.stream->pending.front()();
    mark.stream->pending.pop_front();
    ++mark.stream->ndone;
  }
}

CUresult in_context(const std::function<CUresult()>& body) {
  const std::lock_guard lock(machine().mutex);
  if (!machine().initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (current_gpu() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  const CUresult result = machine().fault == CUDA_SUCCESS ? body() : CUDA_SUCCESS;
  return machine().fault != CUDA_SUCCESS ? machine().fault : result;
}

Stream* stream_of(CUstream handle) {
  // The default streams, which we never use unless a user names one. They are taken to be one.
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    static auto* const defaults = new std::map<int, Stream*>;
    Stream*& own = (*defaults)[current_gpu()];
    if (own == nullptr) {
      own = machine().streams.emplace_back(std::make_shared<Stream>()).get();
      own->gpu = current_gpu();
    }
    return own;
  }
  auto* stream = reinterpret_cast<Stream*>(handle);
  const bool known =
      std::ranges::count(machine().streams, stream, &std::shared_ptr<Stream>::get) > 0;
  return known && stream->gpu == current_gpu() ? stream : nullptr;
}

CUresult queue_transfer(CUstream handle, std::function<void()> work) {
  Stream* stream = stream_of(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  machine().queue(*stream,
                  [work = std::move(work)] { machine().fault = run_protected(every_gpu, work); });
  return CUDA_SUCCESS;
}

}  // namespace emulated
