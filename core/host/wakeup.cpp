#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bifrost/core/host/wakeup.hpp>
#include <climits>

namespace bifrost::detail {

void Wakeup::sleep(std::uint32_t expected) {
  syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, expected, nullptr, nullptr, 0);
}

void Wakeup::wake_all() {
  syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace bifrost::detail
