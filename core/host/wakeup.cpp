#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bifrost/core/host/wakeup.hpp>
#include <climits>
#include <ctime>
#include <utility>

namespace bifrost::detail {

namespace {

thread_local const InterruptCheck* interrupt_check = nullptr;
constexpr timespec check_interval{0, 50'000'000};

}  // namespace

InterruptCheck::InterruptCheck(FunctionRef<void()> check)
    : check_(check), outer_(std::exchange(interrupt_check, this)) {}

InterruptCheck::~InterruptCheck() { interrupt_check = outer_; }

void Wakeup::sleep(std::uint32_t expected) {
  const InterruptCheck* check = interruptible_ == Interruptible::yes ? interrupt_check : nullptr;
  syscall(SYS_futex, &state_, reach_ == Reach::host ? FUTEX_WAIT : FUTEX_WAIT_PRIVATE, expected,
          check != nullptr ? &check_interval : nullptr, nullptr, 0);
  for (; check != nullptr; check = check->outer_) check->check_();
}

bool Wakeup::shares_core_with_waker() const {
  return waker_core_.load(std::memory_order_relaxed) == sched_getcpu();
}

void Wakeup::wake_all() {
  waker_core_.store(sched_getcpu(), std::memory_order_relaxed);
  syscall(SYS_futex, &state_, reach_ == Reach::host ? FUTEX_WAKE : FUTEX_WAKE_PRIVATE, INT_MAX,
          nullptr, nullptr, 0);
}

}  // namespace bifrost::detail
