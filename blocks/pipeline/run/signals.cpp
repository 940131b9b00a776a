#include <array>
#include <atomic>
#include <bifrost/blocks/pipeline/run/signals.hpp>
#include <bifrost/core/host/fail.hpp>
#include <csignal>
#include <mutex>

namespace bifrost::detail {
namespace {

struct Caught {
  std::atomic<unsigned> count;
  int nwatch;
  struct sigaction previous;
};

std::mutex handlers_mutex;
std::array<Caught, NSIG> caught;

extern "C" void count_signal(int number) { caught[number].count.fetch_add(1); }

}  // namespace

SignalWatch::SignalWatch(std::vector<int> signals) : signals_(std::move(signals)) {
  for (const int number : signals_) {
    if (number < 1 || number >= NSIG || number == SIGKILL || number == SIGSTOP) {
      fail("signal {} cannot be caught", number);
    }
  }
  count_at_start_ = count();
  const std::lock_guard lock(handlers_mutex);
  for (const int number : signals_) {
    if (caught[number].nwatch++ > 0) continue;
    sigaction(number, nullptr, &caught[number].previous);
    // Under nohup, a hang-up is to stay ignored.
    if (number == SIGHUP && caught[number].previous.sa_handler == SIG_IGN) continue;
    struct sigaction action{};
    action.sa_handler = count_signal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

SignalWatch::~SignalWatch() {
  const std::lock_guard lock(handlers_mutex);
  for (const int number : signals_) {
    if (--caught[number].nwatch == 0) sigaction(number, &caught[number].previous, nullptr);
  }
}

unsigned SignalWatch::count() const {
  unsigned total = 0;
  for (const int number : signals_) total += caught[number].count;
  return total - count_at_start_;
}

}  // namespace bifrost::detail
