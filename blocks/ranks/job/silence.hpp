#pragma once

#include <algorithm>
#include <chrono>

namespace bifrost::detail::ranks {

/// Counts only the time in which someone listened, so that a job can be suspended as a whole.
class Silence {
 public:
  /// Returns how long it has lasted, in seconds.
  double listen() {
    const auto now = std::chrono::steady_clock::now();
    seconds_ += std::min(0.1, std::chrono::duration<double>(now - listened_at_).count());
    listened_at_ = now;
    return seconds_;
  }
  void reset() { *this = {}; }

 private:
  std::chrono::steady_clock::time_point listened_at_ = std::chrono::steady_clock::now();
  double seconds_ = 0;
};

/// How often each rank and rank 0 tell each other that they are there.
inline constexpr double beat_interval_s = 0.5;

}  // namespace bifrost::detail::ranks
