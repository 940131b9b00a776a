#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <poll.h>

#include <bifrost/blocks/net/transport/address.hpp>
#include <bifrost/blocks/net/transport/receiver.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <climits>
#include <deque>
#include <mutex>
#include <thread>

namespace bifrost::detail::net {
namespace {

constexpr int most_messages = 64;
// An odd number of cache lines, so that the starts of the messages do not compete for one set.
constexpr Index message_stride = largest_packet_nbyte + 17 * 64;
// What one call fetches should still be in the second-level cache when it is placed.
constexpr Index receive_batch_nbyte = 200 << 10;

// While packets flow, an empty socket is left alone for this long, since waking a reader for each
// packet costs the kernel a fifth of its speed. That takes a buffer that cannot fill meanwhile.
constexpr std::chrono::microseconds nap{50};
constexpr Index least_nbyte_to_nap = 16 << 20;

void join_group(const Descriptor& socket, const Address& group, unsigned interface) {
  const bool joined =
      group.is_ipv6()
          ? set_option(socket, IPPROTO_IPV6, IPV6_JOIN_GROUP,
                       ipv6_mreq{group.ipv6().sin6_addr,
                                 interface != 0 ? interface : group.ipv6().sin6_scope_id})
          : set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP,
                       ip_mreqn{group.ipv4().sin_addr, {}, static_cast<int>(interface)});
  if (const int code = errno; !joined) {
    fail("{}: cannot join the group: {}{}", group.to_string(), system_message(code),
         interface == 0 ? "; name an interface" : "");
  }
}

/// One socket, and the messages last fetched from it. With GRO a message is a run of packets.
class Socket {
 public:
  Socket(Descriptor socket, bool gro)
      : socket_(std::move(socket)), memory_(allocate(most_messages * message_stride)) {
    if (gro) set_option(socket_, IPPROTO_UDP, UDP_GRO, 1);
    for (int i = 0; i < most_messages; ++i) {
      vectors_.at(i) = {memory_.get() + i * message_stride, largest_packet_nbyte};
      messages_.at(i).msg_hdr.msg_iov = &vectors_.at(i);
      messages_.at(i).msg_hdr.msg_iovlen = 1;
      messages_.at(i).msg_hdr.msg_control = &controls_.at(i);
    }
  }

  Socket(const Address& address, const CaptureOptions& options)
      : Socket(address.open_socket(), options.gro) {
    const int nbyte = static_cast<int>(std::min<Index>(options.socket_nbyte, INT_MAX / 2));
    if (!set_option(socket_, SOL_SOCKET, SO_RCVBUFFORCE, nbyte))
      set_option(socket_, SOL_SOCKET, SO_RCVBUF, nbyte);
    if (options.listen.size() > 1) set_option(socket_, SOL_SOCKET, SO_TIMESTAMPNS, 1);
    const unsigned interface = interface_index(options.interface);
    // A second reader of any other address would silently take the packets of the first.
    if (address.is_multicast()) {
      set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
      if (interface != 0) set_option(socket_, SOL_SOCKET, SO_BINDTOIFINDEX, interface);
    }
    if (bind(socket_.get(), address.get(), address.size()) != 0) {
      const int code = errno;
      fail("{}: cannot listen there: {}", address.to_string(), system_message(code));
    }
    if (address.is_multicast()) join_group(socket_, address, interface);
  }

  const Descriptor& descriptor() const { return socket_; }
  bool is_spent() const { return next_ == count_; }
  /// Whether the kernel may have had more.
  bool was_full() const { return was_full_; }

  void fetch() {
    for (int i = 0; i < asked_; ++i) messages_[i].msg_hdr.msg_controllen = sizeof(Control);
    next_ = 0;
    count_ = recvmmsg(socket_.get(), messages_.data(), asked_, MSG_DONTWAIT, nullptr);
    if (const int code = errno; count_ < 0 && code != EAGAIN && code != EINTR)
      fail("{}: cannot receive: {}", Address(socket_).to_string(), system_message(code));
    count_ = std::max(count_, 0);
    was_full_ = count_ == asked_;
    if (count_ > 0)
      asked_ = static_cast<int>(std::clamp<Index>(
          receive_batch_nbyte / (messages_[0].msg_len + 1) + 1, 2, most_messages));
  }

  Index arrival_ns() {
    const auto time = control<timespec>(SOL_SOCKET, SCM_TIMESTAMPNS);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }

  void take_message(std::vector<Bytes>& packets) {
    Bytes rest(memory_.get() + next_ * message_stride, messages_[next_].msg_len);
    const std::size_t size = control<int>(IPPROTO_UDP, UDP_GRO);
    for (; size > 0 && rest.size() > size; rest = rest.subspan(size))
      packets.push_back(rest.first(size));
    packets.push_back(rest);
    ++next_;
  }

  std::array<std::uint32_t, SK_MEMINFO_VARS> memory_facts() const {
    std::array<std::uint32_t, SK_MEMINFO_VARS> facts{};
    socklen_t size = sizeof facts;
    getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, facts.data(), &size);
    return facts;
  }

  // The kernel's own count has 32 bits.
  Index ndropped() {
    return ndropped_ += static_cast<std::uint32_t>(memory_facts()[SK_MEMINFO_DROPS] - ndropped_);
  }

 private:
  struct alignas(cmsghdr) Control {
    std::array<char, CMSG_SPACE(sizeof(timespec)) + CMSG_SPACE(sizeof(int))> bytes;
  };

  template <class Item>
  Item control(int level, int type) {
    Item item{};
    msghdr* message = &messages_[next_].msg_hdr;
    for (cmsghdr* each = CMSG_FIRSTHDR(message); each != nullptr;
         each = CMSG_NXTHDR(message, each)) {
      if (each->cmsg_level == level && each->cmsg_type == type)
        std::memcpy(&item, CMSG_DATA(each), sizeof item);
    }
    return item;
  }

  Descriptor socket_;
  std::shared_ptr<std::byte> memory_;
  std::array<iovec, most_messages> vectors_{};
  std::array<mmsghdr, most_messages> messages_{};
  std::array<Control, most_messages> controls_{};
  int asked_ = 8;
  int count_ = 0;
  int next_ = 0;
  bool was_full_ = false;
  Index ndropped_ = 0;
};

class UdpReceiver final : public Receiver {
 public:
  explicit UdpReceiver(const CaptureOptions& options) {
    for (const std::string& text : options.listen) sockets_.emplace_back(Address(text), options);
    const Index granted = prepare_waits();
    if (granted < std::min<Index>(options.socket_nbyte, INT_MAX / 2)) {
      log(Severity::notice, fmt::format("a socket may hold only {} of the {} asked for: for fast "
                                        "streams, raise net.core.rmem_max",
                                        format_bytes(granted), format_bytes(options.socket_nbyte)));
    }
  }

  explicit UdpReceiver(Descriptor bound) {
    sockets_.emplace_back(std::move(bound), true);
    prepare_waits();
  }

  std::span<const Bytes> receive(std::chrono::milliseconds wait) override {
    const bool was_flowing = !packets_.empty();
    packets_.clear();
    gather();
    if (packets_.empty() && wait.count() > 0 && was_flowing && may_nap_) {
      {
        const Waiting waiting;
        std::this_thread::sleep_for(nap);
      }
      gather();
    }
    if (packets_.empty() && wait.count() > 0 && await_any(wait)) gather();
    return packets_;
  }

  bool is_live() const override { return true; }

  void count_losses(CaptureStats& stats) override { stats.kernel_drops = ndropped(); }

  Index ndropped() override {
    const std::lock_guard lock(counting_);
    Index total = 0;
    for (Socket& socket : sockets_) total += socket.ndropped();
    return total;
  }

  std::vector<std::string> addresses() const override {
    std::vector<std::string> result;
    result.reserve(sockets_.size());
    for (const Socket& socket : sockets_)
      result.push_back(Address(socket.descriptor()).to_string());
    return result;
  }

 private:
  // Returns what a socket may hold.
  Index prepare_waits() {
    for (const Socket& socket : sockets_) waits_.push_back({socket.descriptor().get(), POLLIN, 0});
    // The kernel doubles what it grants, for its own overheads.
    const Index granted = sockets_.front().memory_facts()[SK_MEMINFO_RCVBUF] / 2;
    may_nap_ = granted >= least_nbyte_to_nap;
    return granted;
  }

  // Sockets are merged by time of arrival. With a backlog, taking them in turn would let a quiet
  // one run ahead of a busy one, and out of the reorder window.
  void gather() {
    if (sockets_.size() == 1) {
      for (sockets_[0].fetch(); !sockets_[0].is_spent();) sockets_[0].take_message(packets_);
      return;
    }
    poll(waits_.data(), waits_.size(), 0);
    for (std::size_t i = 0; i < sockets_.size(); ++i) {
      if (sockets_[i].is_spent() && waits_[i].revents != 0) sockets_[i].fetch();
    }
    const auto next_arrival = [](Socket& socket) {
      return socket.is_spent() ? LLONG_MAX : socket.arrival_ns();
    };
    while (true) {
      Socket& earliest = *std::ranges::min_element(sockets_, {}, next_arrival);
      if (earliest.is_spent()) return;
      earliest.take_message(packets_);
      if (earliest.is_spent() && earliest.was_full()) return;
    }
  }

  bool await_any(std::chrono::milliseconds wait) {
    const Waiting waiting;
    return poll(waits_.data(), waits_.size(), static_cast<int>(wait.count())) > 0;
  }

  std::deque<Socket> sockets_;
  std::vector<pollfd> waits_;
  std::mutex counting_;
  bool may_nap_ = false;
  std::vector<Bytes> packets_;
};

}  // namespace

std::unique_ptr<Receiver> udp_receiver(int socket) {
  return std::make_unique<UdpReceiver>(share_socket(socket));
}

std::unique_ptr<Receiver> udp_receiver(const CaptureOptions& options) {
  return std::make_unique<UdpReceiver>(options);
}

}  // namespace bifrost::detail::net
