#pragma once

#include <bifrost/blocks/net/transport/sender.hpp>
#include <map>
#include <random>

namespace bifrost::detail::net {

/// Loses and reorders packets on purpose, the same way for the same seed.
class Mischief {
 public:
  explicit Mischief(const TransmitOptions& options);

  /// Changes a batch. The packets that it adds last until the next call.
  void apply(std::vector<Outgoing>& packets);
  /// Adds all that it has delayed.
  void flush(std::vector<Outgoing>& packets);
  Index ndropped() const { return ndropped_; }

 private:
  struct Delayed {
    Buffer bytes;
    Index destination;
  };

  void release(Index until, std::vector<Outgoing>& packets);

  double loss_;
  Index reorder_;
  std::mt19937_64 random_;
  Index npacket_ = 0;
  Index ndropped_ = 0;
  /// By the packet after which each is due.
  std::multimap<Index, Delayed> delayed_;
  std::vector<Buffer> released_;
};

}  // namespace bifrost::detail::net
