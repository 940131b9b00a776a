#pragma once

#include <algorithm>
#include <atomic>
#include <bifrost/core/host/function_ref.hpp>
#include <chrono>
#include <cstdint>

namespace bifrost::detail {

inline constexpr std::size_t cache_line = 64;

/// While it lives, this thread's sleeps in a `Wakeup` that is interruptible call `check` now and
/// then, which may throw. That is for a language whose signal handlers must run on this thread, and
/// for a wait on another process, which may die.
class [[nodiscard]] InterruptCheck {
 public:
  explicit InterruptCheck(FunctionRef<void()> check);
  ~InterruptCheck();
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;

 private:
  friend class Wakeup;
  FunctionRef<void()> check_;
  const InterruptCheck* outer_;
};

/// Lets threads wait for a condition on atomics: they spin briefly, then sleep on a futex.
/// Whoever makes the condition true must do so with a sequentially consistent store, and then
/// call `notify`, which makes no system call unless someone sleeps.
class alignas(cache_line) Wakeup {
 public:
  enum class Interruptible : bool { no, yes };
  enum class Reach : bool { process, host };
  explicit Wakeup(Interruptible interruptible = Interruptible::no, Reach reach = Reach::process)
      : interruptible_(interruptible), reach_(reach) {}

  template <class Condition>
  void wait(const Condition& ready) {
    if (ready()) return;
    const auto start = std::chrono::steady_clock::now();
    const int nlong = nlong_waits_.load(std::memory_order_relaxed);
    bool is_ready =
        nlong < most_long_waits && !shares_core_with_waker() && spin(ready, start + spin_time);
    const bool sleeps = !is_ready;
    while (!is_ready) {
      const std::uint32_t announced = state_.fetch_or(sleeper_bit) | sleeper_bit;
      if (ready()) break;
      sleep(announced);
      is_ready = ready();
    }
    const bool was_long = sleeps && std::chrono::steady_clock::now() - start > long_wait;
    if (const int count = was_long ? std::min(nlong + 1, most_long_waits) : 0; count != nlong)
      nlong_waits_.store(count, std::memory_order_relaxed);
  }

  void notify() {
    std::uint32_t seen = state_.load();
    // Adding one clears the bit and starts a new round. Losing the race means another did so.
    if ((seen & sleeper_bit) != 0 && state_.compare_exchange_strong(seen, seen + 1)) wake_all();
  }

  /// For when a process may have been killed in the middle of `notify`.
  void notify_regardless() {
    state_ += 2;
    wake_all();
  }

 private:
  static constexpr std::uint32_t sleeper_bit = 1;
  // About what a sleep and a wake-up cost, so spinning never wastes more than it can save.
  static constexpr std::chrono::microseconds spin_time{12};

  // After so many long waits in a row, spinning would only take the core from a thread with work.
  static constexpr int most_long_waits = 4;
  static constexpr std::chrono::microseconds long_wait = 8 * spin_time;

  template <class Condition>
  static bool spin(const Condition& ready, std::chrono::steady_clock::time_point until) {
    do {
      for (int i = 0; i < 16; ++i) {
        relax();
        if (ready()) return true;
      }
    } while (std::chrono::steady_clock::now() < until);
    return false;
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  /// To spin would then keep that thread from running.
  bool shares_core_with_waker() const;
  void sleep(std::uint32_t expected);
  void wake_all();

  std::atomic<std::uint32_t> state_{0};
  std::atomic<int> nlong_waits_{0};
  std::atomic<int> waker_core_{-1};
  Interruptible interruptible_;
  Reach reach_;
};

}  // namespace bifrost::detail
