#include <bifrost/blocks/net/capture/intake.hpp>
#include <utility>

namespace bifrost::detail::net {
namespace {

constexpr Index most_spooled_nbyte = Index{1} << 30;
// With less delay than this, the kernel's own buffer is the better place.
constexpr std::chrono::milliseconds spooling_pause{1};

}  // namespace

bool Intake::refill(std::chrono::milliseconds wait) {
  batch_ = receiver_->receive(wait);
  return !batch_.empty();
}

Index Intake::batch_nbyte() const {
  Index nbyte = 0;
  for (const Bytes bytes : batch_) nbyte += std::ssize(bytes) + Index{sizeof(Kept)};
  return nbyte;
}

Index Intake::waiting_nbyte() const {
  Index nbyte = 0;
  for (const Bytes bytes : batch_) nbyte += std::ssize(bytes);
  for (const Kept& packet : kept_) nbyte += std::ssize(packet.bytes);
  return nbyte;
}

void Intake::put_back(std::vector<Kept> packets) {
  kept_.insert(kept_.begin(), std::make_move_iterator(packets.begin()),
               std::make_move_iterator(packets.end()));
}

void Intake::keep_batch() {
  for (const Bytes bytes : std::exchange(batch_, {}))
    kept_.push_back({{bytes.begin(), bytes.end()}, std::exchange(batch_memo_, -1)});
}

void Intake::start_spooling() {
  if (!receiver_->is_live() || spooler_.joinable()) return;
  spooler_ = std::jthread([this](const std::stop_token& stop) {
    try {
      std::this_thread::sleep_for(spooling_pause);
      Index nbyte = 0;
      for (const Kept& packet : kept_) nbyte += std::ssize(packet.bytes) + Index{sizeof packet};
      while (!stop.stop_requested() && nbyte < most_spooled_nbyte) {
        nbyte += batch_nbyte();
        keep_batch();
        refill(spooling_pause);
      }
    } catch (...) {
      spooling_error_ = std::current_exception();
    }
  });
}

void Intake::stop_spooling() {
  if (!spooler_.joinable()) return;
  spooler_ = {};
  if (spooling_error_) std::rethrow_exception(spooling_error_);
}

}  // namespace bifrost::detail::net
