#include <bifrost/blocks/net/transmit/mischief.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cmath>

namespace bifrost::detail::net {

Mischief::Mischief(const TransmitOptions& options)
    : loss_(options.loss), reorder_(options.reorder), random_(options.seed) {
  constexpr Index longest_delay = 1 << 16;
  if (!(loss_ >= 0 && loss_ <= 1)) fail("loss is {}, but must be a share from 0 to 1", loss_);
  if (reorder_ < 0 || reorder_ > longest_delay)
    fail("reorder is {}, but must be from 0 to {}", reorder_, longest_delay);
}

void Mischief::release(Index until, std::vector<Outgoing>& packets) {
  for (; !delayed_.empty() && delayed_.begin()->first <= until; delayed_.erase(delayed_.begin())) {
    Delayed& packet = delayed_.begin()->second;
    packets.push_back({{}, released_.emplace_back(std::move(packet.bytes)), packet.destination});
  }
}

void Mischief::apply(std::vector<Outgoing>& packets) {
  if (loss_ == 0 && reorder_ == 0) return;
  released_.clear();
  for (const Outgoing& packet : std::exchange(packets, {})) {
    if (std::ldexp(static_cast<double>(random_() >> 11), -53) < loss_) {
      ++ndropped_;
      continue;
    }
    Buffer bytes(packet.header.begin(), packet.header.end());
    bytes.insert(bytes.end(), packet.payload.begin(), packet.payload.end());
    const auto delay = static_cast<Index>(random_() % static_cast<std::uint64_t>(reorder_ + 1));
    delayed_.emplace(npacket_ + delay, Delayed{std::move(bytes), packet.destination});
    release(npacket_++, packets);
  }
}

void Mischief::flush(std::vector<Outgoing>& packets) { release(npacket_ + reorder_, packets); }

}  // namespace bifrost::detail::net
