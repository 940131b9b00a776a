#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace bifrost::detail {

inline constexpr std::size_t cache_line = 64;

/// Lets threads wait for a condition on atomics: they spin briefly, then sleep on a futex.
/// Whoever makes the condition true must do so with a sequentially consistent store, and then
/// call `notify`, which makes no system call unless someone sleeps.
class alignas(cache_line) Wakeup {
 public:
  template <class Condition>
  void wait(const Condition& ready) {
    if (ready()) return;
    const auto give_up = std::chrono::steady_clock::now() + spin_time;
    do {
      for (int i = 0; i < 16; ++i) {
        relax();
        if (ready()) return;
      }
    } while (std::chrono::steady_clock::now() < give_up);
    while (true) {
      const std::uint32_t announced = state_.fetch_or(sleeper_bit) | sleeper_bit;
      if (ready()) return;
      sleep(announced);
      if (ready()) return;
    }
  }

  void notify() {
    std::uint32_t seen = state_.load();
    // Adding one clears the bit and starts a new round. Losing the race means another did so.
    if ((seen & sleeper_bit) != 0 && state_.compare_exchange_strong(seen, seen + 1)) wake_all();
  }

 private:
  static constexpr std::uint32_t sleeper_bit = 1;
  // About what a sleep and a wake-up cost, so spinning never wastes more than it can save.
  static constexpr std::chrono::microseconds spin_time{12};

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  void sleep(std::uint32_t expected);
  void wake_all();

  std::atomic<std::uint32_t> state_{0};
};

}  // namespace bifrost::detail
