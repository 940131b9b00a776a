#pragma once

#include <array>
#include <atomic>
#include <bifrost/core/host/waiting.hpp>
#include <chrono>

namespace bifrost::detail {

inline std::int64_t steady_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// A total of time that one thread starts and stops. Any may read it, with the stretch under way.
class Stopwatch {
 public:
  void start() { word_.store(word_.load(relaxed) - 2 * steady_ns() + 1, relaxed); }
  void stop() { word_.store(word_.load(relaxed) + 2 * steady_ns() - 1, relaxed); }
  std::int64_t total_ns() const {
    const std::int64_t word = word_.load(relaxed);
    return (word >> 1) + ((word & 1) != 0 ? steady_ns() : 0);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  // One word, so that it is never seen half changed: twice the total, or while it runs, twice the
  // total less the start, plus one.
  std::atomic<std::int64_t> word_{0};
};

/// The same for any number of threads at once, whose times add up.
class SharedStopwatch {
 public:
  /// Returns what `stop` needs.
  std::int64_t start() {
    const std::int64_t now = steady_ns();
    under_way_.fetch_add(entry(now));
    return now;
  }
  void stop(std::int64_t started) {
    under_way_.fetch_sub(entry(started));
    finished_ns_.fetch_add(steady_ns() - started);
  }
  std::int64_t total_ns() const {
    const std::int64_t finished = finished_ns_;
    const std::uint64_t word = under_way_;
    const std::uint64_t now = steady_ns();
    return finished + static_cast<std::int64_t>(
                          (word + (word % most_threads) * now * most_threads) / most_threads);
  }

 private:
  static constexpr std::uint64_t most_threads = 1 << 13;
  // The low bits count the stretches, and the others hold minus the sum of their starts. That wraps
  // around, which cancels when the present time is added for each.
  static std::uint64_t entry(std::uint64_t started) { return 1 - started * most_threads; }

  std::atomic<std::uint64_t> under_way_{0};
  std::atomic<std::int64_t> finished_ns_{0};
};

/// Where a thread's time goes. Only waits read the clock, so a busy thread pays nothing.
struct ThreadClock {
  Stopwatch running;
  std::array<Stopwatch, 2> waits;

  /// Counts the calling thread's time while it lives.
  class Use {
   public:
    explicit Use(ThreadClock& clock);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
  };
};

/// Has the calling thread's next `Waiting` start with a call of `action`, for a thread that keeps a
/// lock until it has to wait. Null withdraws it. Returns whether one was still pending.
bool before_next_wait(void (*action)());

}  // namespace bifrost::detail
