#include <algorithm>
#include <bifrost/blocks/ranks/transport/polling.hpp>
#include <bifrost/core/host/error.hpp>
#include <thread>

namespace bifrost::detail::ranks {

void poll_until(FunctionRef<bool()> is_over, const std::stop_token& cancel) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds spin_time{300};
  constexpr Clock::duration longest_sleep = std::chrono::milliseconds(1);
  // MPI does not tell of a large message's progress, but a call that takes so long has made some.
  constexpr std::chrono::microseconds working_call{25};
  for (Clock::time_point worked_at = Clock::now(), before = worked_at;; before = Clock::now()) {
    if (cancel.stop_requested()) throw Cancelled();
    if (is_over()) return;
    const Clock::time_point now = Clock::now();
    const Clock::duration idle = now - worked_at;
    // After a sleep the caches are cold, and any call is slow.
    if (now - before > working_call * (idle < spin_time ? 1 : 4)) worked_at = now;
    if (now - worked_at < spin_time) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(idle / 8, longest_sleep));
    }
  }
}

}  // namespace bifrost::detail::ranks
