#include <netinet/udp.h>
#include <poll.h>

#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/net/transport/address.hpp>
#include <bifrost/blocks/net/transport/sender.hpp>
#include <bifrost/core/host/fail.hpp>
#include <climits>
#include <cstring>

namespace bifrost::detail::net {
namespace {

// The kernel's limits on a run that it cuts into packets.
constexpr std::size_t most_segments = 64;
constexpr std::size_t longest_run_nbyte = 65'507;
// Up to this size, it is faster to lay packets end to end than to have the kernel gather them.
constexpr std::size_t small_packet_nbyte = 1500;
constexpr int socket_nbyte = 16 << 20;

class UdpSender final : public Sender {
 public:
  explicit UdpSender(const TransmitOptions& options) {
    if (options.ttl < 0 || options.ttl > 255)
      fail("ttl is {}, but must be from 0 to 255", options.ttl);
    const int interface = static_cast<int>(interface_index(options.interface));
    for (const std::string& text : options.to) {
      const Address address(text);
      if (address.port() == 0) fail("{}: packets cannot be sent to port 0", text);
      // It is not connected, so a receiver that is not there yet is no error.
      const Descriptor& socket =
          routes_.emplace_back(Route{address, address.open_socket(), options.segment}).socket;
      set_option(socket, SOL_SOCKET, SO_SNDBUF, socket_nbyte);
      if (address.is_ipv6()) {
        set_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, static_cast<int>(options.ttl));
        set_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, interface);
      } else {
        set_option(socket, IPPROTO_IP, IP_MULTICAST_TTL, static_cast<int>(options.ttl));
        set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, ip_mreqn{{}, {}, interface});
      }
    }
  }

  explicit UdpSender(Descriptor connected) {
    const Address peer = Address::peer_of(connected);
    routes_.push_back({peer, std::move(connected), true});
  }

  void send(std::span<const Outgoing> packets) override {
    for (Index destination = 0; destination < std::ssize(routes_); ++destination) {
      vectors_.clear();
      for (const Outgoing& packet : packets) {
        if (packet.destination != destination) continue;
        for (const Bytes piece : {packet.header, packet.payload})
          vectors_.push_back({const_cast<std::byte*>(piece.data()), piece.size()});
      }
      for (std::span<iovec> rest = vectors_; !rest.empty();)
        rest = rest.subspan(send_some(routes_[destination], rest));
    }
  }

 private:
  struct Route {
    Address address;
    Descriptor socket;
    bool segments;
  };

  struct alignas(cmsghdr) Control {
    std::array<char, CMSG_SPACE(sizeof(std::uint16_t))> bytes;
  };

  static constexpr std::size_t most_messages = 64;

  void join(msghdr& message) {
    std::byte* place = run_.data();
    std::size_t nbyte = 0;
    const std::span pieces(message.msg_iov, message.msg_iovlen);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      // The samples lie beyond the second-level cache, so those of a later packet are sent for now.
      const iovec later = i + 4 < pieces.size() ? pieces[i + 4] : iovec{};
      for (std::size_t line = 0; line < later.iov_len; line += 64)
        __builtin_prefetch(static_cast<const std::byte*>(later.iov_base) + line);
      const iovec& piece = pieces[i];
      if (piece.iov_len > 0) std::memcpy(place + nbyte, piece.iov_base, piece.iov_len);
      nbyte += piece.iov_len;
    }
    joined_ = {place, nbyte};
    message.msg_iov = &joined_;
    message.msg_iovlen = 1;
  }

  // One message of packets of one size, from the front of `pieces`.
  msghdr message_for(const Route& route, std::span<iovec> pieces, Control& control) const {
    const auto size_of = [&](std::size_t packet) {
      return pieces[2 * packet].iov_len + pieces[2 * packet + 1].iov_len;
    };
    const std::size_t most =
        route.segments
            ? std::min({most_segments, pieces.size() / 2, longest_run_nbyte / size_of(0)})
            : 1;
    std::size_t count = 1;
    while (count < most && size_of(count) == size_of(0)) ++count;

    msghdr message{};
    message.msg_name = const_cast<sockaddr*>(route.address.get());
    message.msg_namelen = route.address.size();
    message.msg_iov = pieces.data();
    message.msg_iovlen = 2 * count;
    if (count == 1) return message;
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = IPPROTO_UDP;
    header->cmsg_type = UDP_SEGMENT;
    header->cmsg_len = CMSG_LEN(sizeof(std::uint16_t));
    const auto size = static_cast<std::uint16_t>(size_of(0));
    std::memcpy(CMSG_DATA(header), &size, sizeof size);
    return message;
  }

  // Returns how many pieces have left.
  std::size_t send_some(Route& route, std::span<iovec> pieces) {
    std::array<std::size_t, most_messages + 1> npiece_before{};
    unsigned count = 0;
    bool is_joined = false;
    for (; count < most_messages && npiece_before[count] < pieces.size() && !is_joined; ++count) {
      msghdr& message = messages_[count].msg_hdr;
      message = message_for(route, pieces.subspan(npiece_before[count]), controls_[count]);
      npiece_before[count + 1] = npiece_before[count] + message.msg_iovlen;
      is_joined = message.msg_iovlen > 2 &&
                  message.msg_iov[0].iov_len + message.msg_iov[1].iov_len <= small_packet_nbyte;
      if (is_joined) join(message);
    }
    const int nsent = sendmmsg(route.socket.get(), messages_.data(), count, 0);
    const int code = errno;
    // Only a user's socket can time out, or hear that an earlier packet found no receiver.
    if (nsent < 0 && code == EAGAIN) {
      pollfd room{route.socket.get(), POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (nsent < 0 && code != EINTR && code != ENOBUFS && code != ECONNREFUSED) {
      // Packets above the link's MTU, and some devices, cannot be sent as runs.
      if (npiece_before[1] == 2)
        fail("{}: cannot send: {}", route.address.to_string(), system_message(code));
      route.segments = false;
    }
    return npiece_before[std::max(nsent, 0)];
  }

  std::vector<Route> routes_;
  std::vector<iovec> vectors_;
  Buffer run_ = Buffer(longest_run_nbyte);
  iovec joined_{};
  std::array<mmsghdr, most_messages> messages_{};
  std::array<Control, most_messages> controls_{};
};

class FileSender final : public Sender {
 public:
  explicit FileSender(const std::filesystem::path& file) : file_(file) {}

  void send(std::span<const Outgoing> packets) override {
    for (const Outgoing& packet : packets) {
      for (const Bytes piece : {packet.header, packet.payload})
        file_.write(piece.data(), std::ssize(piece));
    }
  }

  void finish() override { file_.commit(); }

 private:
  OutputFile file_;
};

}  // namespace

std::unique_ptr<Sender> udp_sender(const TransmitOptions& options) {
  return std::make_unique<UdpSender>(options);
}

std::unique_ptr<Sender> udp_sender(int socket) {
  return std::make_unique<UdpSender>(share_socket(socket));
}

std::unique_ptr<Sender> file_sender(const std::filesystem::path& file) {
  return std::make_unique<FileSender>(file);
}

}  // namespace bifrost::detail::net
