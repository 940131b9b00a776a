#pragma once

#include <cstddef>
#include <cstdint>

namespace bifrost {

namespace detail {
struct ThreadClock;
}

enum class WaitFor : std::uint8_t { input, output };

/// While it lives, the monitors count this thread as waiting, not as working. Rings do this by
/// themselves; it is for a block that waits for a device or a socket.
class [[nodiscard]] Waiting {
 public:
  explicit Waiting(WaitFor what = WaitFor::input);
  ~Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  detail::ThreadClock* clock_;
  std::size_t which_;
};

}  // namespace bifrost
