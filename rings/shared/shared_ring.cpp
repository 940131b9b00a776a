#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <bifrost/core/host/unix_socket.hpp>
#include <bifrost/rings/shared/names.hpp>
#include <bifrost/rings/shared/shared_ring.hpp>
#include <bifrost/rings/shared/stand_in.hpp>
#include <list>
#include <thread>

namespace bifrost {
namespace {

constexpr std::chrono::milliseconds guest_look_interval{10};
constexpr std::chrono::seconds overrunnable_grace{1};

}  // namespace

/// A thread that takes new guests, and one for each of them.
class SharedRing::Host {
 public:
  Host(std::shared_ptr<detail::RingState> ring, const SharedRingOptions& options)
      : ring_(std::move(ring)),
        admits_guaranteed_(options.admits_guaranteed),
        listener_(options.name, detail::shared::Admission(options.access)),
        wakeup_(eventfd(0, EFD_CLOEXEC)),
        thread_([this](const std::stop_token& stop) { accept_until(stop); }) {}

  ~Host() {
    thread_.request_stop();
    eventfd_write(wakeup_.get(), 1);
    thread_.join();
    for (const Guest& guest : guests_) guest.stand_in->dismiss();
  }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  int count(FunctionRef<bool(const detail::shared::StandIn&)> counts) const {
    const std::lock_guard lock(mutex_);
    return static_cast<int>(std::ranges::count_if(
        guests_, [&](const Guest& guest) { return counts(*guest.stand_in); }));
  }
  /// An empty stream can be read to its end between two looks.
  int narrived() const {
    const std::lock_guard lock(mutex_);
    return nforgotten_finished_ +
           static_cast<int>(std::ranges::count_if(guests_, [](const Guest& guest) {
             return guest.stand_in->is_attached() || guest.stand_in->has_seen_end();
           }));
  }
  const detail::RingProgress& progress() const { return *ring_->progress; }

 private:
  struct Guest {
    std::unique_ptr<detail::shared::StandIn> stand_in;
    std::jthread thread;
  };

  void accept_until(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "bifrost-share");
    while (!stop.stop_requested()) {
      std::array<pollfd, 2> waits{
          {{listener_.descriptor(), POLLIN, 0}, {wakeup_.get(), POLLIN, 0}}};
      if (poll(waits.data(), waits.size(), 1000) <= 0 || waits[0].revents == 0) continue;
      // Out of descriptors or threads, the listener would stay ready for ever.
      if (!accept_one()) std::this_thread::sleep_for(guest_look_interval);
    }
  }

  bool accept_one() {
    detail::Descriptor socket(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    const std::lock_guard lock(mutex_);
    guests_.remove_if([&](const Guest& guest) {
      const bool has_left = guest.stand_in->has_left();
      if (has_left && guest.stand_in->has_seen_end()) ++nforgotten_finished_;
      return has_left;
    });
    if (!socket || std::ssize(guests_) >= Index{2} * Ring::max_readers) return false;
    auto stand_in =
        std::make_unique<detail::shared::StandIn>(ring_, std::move(socket), admits_guaranteed_);
    try {
      std::jthread thread([guest = stand_in.get()] { guest->serve(); });
      guests_.push_back({std::move(stand_in), std::move(thread)});
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  std::shared_ptr<detail::RingState> ring_;
  bool admits_guaranteed_;
  detail::shared::Listener listener_;
  detail::Descriptor wakeup_;
  mutable std::mutex mutex_;
  std::list<Guest> guests_;
  int nforgotten_finished_ = 0;
  std::jthread thread_;
};

SharedRing::SharedRing(const Ring& ring, const SharedRingOptions& options) {
  detail::shared::check_ring_name(options.name);
  ring.make_shareable();
  host_ = std::make_unique<Host>(ring.state_, options);
}

SharedRing::~SharedRing() = default;

int SharedRing::nreader() const {
  return host_->count([](const auto& guest) { return guest.is_attached(); });
}

bool SharedRing::await_readers(int count, const std::stop_token& stop) const {
  while (host_->narrived() < count) {
    if (stop.stop_requested()) return false;
    std::this_thread::sleep_for(guest_look_interval);
  }
  return true;
}

void SharedRing::drain(const std::stop_token& stop) const {
  const detail::RingProgress& progress = host_->progress();
  auto written_at = std::chrono::steady_clock::now();
  while (!stop.stop_requested() && !progress.cancelled) {
    const auto now = std::chrono::steady_clock::now();
    if (!progress.writing_ended) {
      written_at = now;
    } else if (host_->count([&](const auto& guest) {
                 return guest.is_attached() && !guest.has_seen_end() &&
                        (guest.is_guaranteed() || now < written_at + overrunnable_grace);
               }) == 0) {
      return;
    }
    std::this_thread::sleep_for(guest_look_interval);
  }
}

}  // namespace bifrost
