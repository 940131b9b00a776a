#include <netinet/udp.h>
#include <sys/socket.h>

#include <atomic>
#include <bifrost/blocks/net/net.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/bench/bare_sockets.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <cstring>

namespace bifrost::bench {
namespace {

using namespace detail;
using namespace detail::net;

constexpr int batch_nrun = 4;
constexpr Index longest_run_nbyte = 65'000;

Descriptor listening_socket(bool gro) {
  const Address address("127.0.0.1:0");
  Descriptor socket = address.open_socket();
  const auto nbyte = static_cast<int>(CaptureOptions().socket_nbyte);
  if (!set_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, nbyte))
    set_option(socket, SOL_SOCKET, SO_RCVBUF, nbyte);
  set_option(socket, IPPROTO_UDP, UDP_GRO, gro ? 1 : 0);
  set_option(socket, SOL_SOCKET, SO_RCVTIMEO, timeval{0, 200'000});
  if (bind(socket.get(), address.get(), address.size()) != 0) fail("cannot listen on loopback");
  return socket;
}

/// Messages that each have their part of a buffer.
struct Messages {
  std::array<iovec, batch_nrun> parts{};
  std::array<mmsghdr, batch_nrun> headers{};

  explicit Messages(std::string& buffer) {
    for (int i = 0; i < batch_nrun; ++i) {
      parts.at(i) = {buffer.data() + i * buffer.size() / batch_nrun, buffer.size() / batch_nrun};
      headers.at(i).msg_hdr.msg_iov = &parts.at(i);
      headers.at(i).msg_hdr.msg_iovlen = 1;
    }
  }
};

}  // namespace

BareSender::BareSender(const Traffic& traffic, const std::string& address)
    : traffic_(traffic),
      socket_(Address(address).open_socket()),
      run_npacket_(longest_run_nbyte / traffic.packet_nbyte()) {
  const Address peer(address);
  set_option(socket_, IPPROTO_UDP, UDP_SEGMENT, static_cast<int>(traffic.packet_nbyte()));
  if (connect(socket_.get(), peer.get(), peer.size()) != 0) fail("cannot send on loopback");
  for (Index i = 0; i < batch_nrun * run_npacket_; ++i)
    packets_ += traffic.header + std::string(traffic.payload_nbyte, 'x');
}

void BareSender::send(Index npacket) {
  Messages messages(packets_);
  while (npacket > 0) {
    int nrun = 0;
    for (; nrun < batch_nrun && npacket > 0; ++nrun) {
      const Index count = std::min(npacket, run_npacket_);
      messages.parts.at(nrun).iov_len = count * traffic_.packet_nbyte();
      char* place =
          static_cast<char*>(messages.parts.at(nrun).iov_base) + traffic_.header.size() - 8;
      for (Index i = 0; i < count; ++i, place += traffic_.packet_nbyte()) {
        const std::uint64_t number = __builtin_bswap64(++count_);
        std::memcpy(place, &number, sizeof number);
      }
      npacket -= count;
    }
    if (sendmmsg(socket_.get(), messages.headers.data(), nrun, 0) != nrun)
      fail("cannot send on loopback: {}", system_message(errno));
  }
}

Index socket_npacket(const Traffic& traffic) {
  int nbyte = 0;
  socklen_t size = sizeof nbyte;
  getsockopt(listening_socket(false).get(), SOL_SOCKET, SO_RCVBUF, &nbyte, &size);
  // The kernel charges a packet for more than its bytes.
  return std::min<Index>(64 << 20, nbyte / 4) / traffic.payload_nbyte;
}

double recvfrom_rate(const Traffic& traffic, Index total_npacket) {
  constexpr Index ring_nbyte = 4 << 20;
  const Descriptor socket = listening_socket(false);
  BareSender sender(traffic, Address(socket).to_string());
  std::string packet(traffic.packet_nbyte(), 0);
  std::string ring(ring_nbyte, 1);
  const Index npacket = socket_npacket(traffic);
  const Index slot_mask = ring_nbyte / traffic.payload_nbyte - 1;
  double seconds = 0;
  Index ntaken = 0;
  bool is_short = false;
  const auto fill_and_drain = [&] {
    sender.send(npacket);
    seconds += seconds_taken([&] {
      for (Index i = 0; i < npacket && !is_short; ++i) {
        is_short = recvfrom(socket.get(), packet.data(), packet.size(), 0, nullptr, nullptr) < 0;
        std::uint64_t number = 0;
        std::memcpy(&number, &packet[traffic.header.size() - 8], sizeof number);
        std::memcpy(&ring[(__builtin_bswap64(number) & slot_mask) * traffic.payload_nbyte],
                    &packet[traffic.header.size()], traffic.payload_nbyte);
      }
    });
  };
  seconds_taken(1, [&](int) {
    for (; ntaken < total_npacket; ntaken += npacket) fill_and_drain();
  });
  if (is_short) fail("the socket did not hold its packets");
  return traffic.gigabits(ntaken) / seconds;
}

double socket_pair_rate(const Traffic& traffic, Index npacket) {
  const Descriptor socket = listening_socket(true);
  BareSender sender(traffic, Address(socket).to_string());
  std::string buffer(batch_nrun * largest_packet_nbyte, 0);
  Index nbyte = 0;
  const auto start = std::chrono::steady_clock::now();
  auto last = start;
  seconds_taken(2, [&](int side) {
    if (side == 0) return sender.send(npacket);
    Messages messages(buffer);
    while (nbyte < npacket * traffic.packet_nbyte()) {
      const int count =
          recvmmsg(socket.get(), messages.headers.data(), batch_nrun, MSG_WAITFORONE, nullptr);
      if (count <= 0) break;
      for (int i = 0; i < count; ++i) nbyte += messages.headers.at(i).msg_len;
      last = std::chrono::steady_clock::now();
    }
  });
  return traffic.gigabits(nbyte / traffic.packet_nbyte()) /
         std::chrono::duration<double>(last - start).count();
}

}  // namespace bifrost::bench
