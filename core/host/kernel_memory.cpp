// The part of the kernel cache that is in memory.

#include <algorithm>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/kernel_store.hpp>
#include <mutex>
#include <unordered_map>

namespace bifrost::detail {
namespace {

constexpr std::size_t most_entries = 1024;

struct Memory {
  struct Entry {
    Loaded value;
    std::uint64_t last_use;
  };
  std::mutex mutex;
  std::unordered_map<std::string, Entry> entries;
  std::uint64_t clock = 0;
};

// Never destroyed: at exit, a GPU driver may be gone before its kernels would be unloaded.
Memory& memory() {
  static auto* const instance = new Memory;
  return *instance;
}

}  // namespace

Loaded remembered(const std::string& key, FunctionRef<Loaded()> make) {
  Memory& cache = memory();
  {
    const std::lock_guard lock(cache.mutex);
    if (const auto found = cache.entries.find(key); found != cache.entries.end()) {
      found->second.last_use = ++cache.clock;
      return found->second.value;
    }
  }
  // Compiling and unloading are slow, so both happen outside the lock.
  const Loaded made = make();
  Loaded evicted;
  const std::lock_guard lock(cache.mutex);
  if (cache.entries.size() >= most_entries) {
    const auto oldest = std::ranges::min_element(
        cache.entries, {}, [](const auto& entry) { return entry.second.last_use; });
    evicted = std::move(oldest->second.value);
    cache.entries.erase(oldest);
  }
  return cache.entries.try_emplace(key, Memory::Entry{made, ++cache.clock}).first->second.value;
}

void forget_kernels() {
  decltype(Memory::entries) forgotten;
  const std::lock_guard lock(memory().mutex);
  forgotten.swap(memory().entries);
}

}  // namespace bifrost::detail
