#include <bifrost/core/host/thread_clock.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <utility>

namespace bifrost {
namespace {

// Null during a wait too, so that a wait within a wait counts once.
thread_local detail::ThreadClock* this_thread_clock = nullptr;
thread_local void (*pending_action)() = nullptr;

}  // namespace

detail::ThreadClock::Use::Use(ThreadClock& clock) {
  this_thread_clock = &clock;
  clock.running.start();
}

detail::ThreadClock::Use::~Use() { std::exchange(this_thread_clock, nullptr)->running.stop(); }

bool detail::before_next_wait(void (*action)()) {
  return std::exchange(pending_action, action) != nullptr;
}

Waiting::Waiting(WaitFor what)
    : clock_(std::exchange(this_thread_clock, nullptr)), which_(static_cast<std::size_t>(what)) {
  if (const auto action = std::exchange(pending_action, nullptr)) action();
  if (clock_ != nullptr) clock_->waits[which_].start();
}

Waiting::~Waiting() {
  if (clock_ != nullptr) clock_->waits[which_].stop();
  this_thread_clock = clock_;
}

}  // namespace bifrost
