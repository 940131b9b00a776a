#pragma once

#include <bifrost/blocks/net/bytes.hpp>
#include <bifrost/blocks/net/transport/address.hpp>
#include <string>

// Loopback traffic with nothing of Bifrost's capture or transmission in it.
namespace bifrost::bench {

/// Packets whose header ends with a big-endian count from 1.
struct Traffic {
  std::string format;
  std::string header;
  Index payload_nbyte = 0;

  Index packet_nbyte() const { return std::ssize(header) + payload_nbyte; }
  double gigabits(Index npacket) const {
    return 8e-9 * static_cast<double>(npacket * payload_nbyte);
  }
};

/// Sends runs of numbered packets with `sendmmsg` and `UDP_SEGMENT`.
class BareSender {
 public:
  BareSender(const Traffic& traffic, const std::string& address);
  void send(Index npacket);

 private:
  Traffic traffic_;
  detail::Descriptor socket_;
  Index run_npacket_;
  Index count_ = 0;
  std::string packets_;
};

/// How many packets a socket is sure to hold on this host, up to 64 MiB of them.
Index socket_npacket(const Traffic& traffic);

/// In Gb/s: `recvfrom` from a full socket, and a copy of each payload to its place in a buffer.
double recvfrom_rate(const Traffic& traffic, Index total_npacket);
/// In Gb/s: what one thread gets with `recvmmsg` and `UDP_GRO`, and ignores, while another sends.
double socket_pair_rate(const Traffic& traffic, Index npacket);

}  // namespace bifrost::bench
