#include <poll.h>
#include <sys/syscall.h>

#include <array>
#include <bifrost/core/header/own_json.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/unix_socket.hpp>
#include <bifrost/rings/shared/line.hpp>
#include <cstring>

namespace bifrost::detail::shared {
namespace {

constexpr int lull_ms = 50;
constexpr std::size_t most_files = 2;

using Lengths = std::array<std::uint32_t, 2>;

struct Parcel {
  Parcel(void* data, std::size_t nbyte, std::size_t nfile) : part{data, nbyte} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = nfile > 0 ? control.data() : nullptr;
    header.msg_controllen = nfile > 0 ? CMSG_SPACE(nfile * sizeof(int)) : 0;
  }

  iovec part;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_files * sizeof(int))> control{};
};

bool is_only_delayed() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Line::Line(Descriptor socket, std::function<void()> on_lull)
    : socket_(std::move(socket)),
      on_lull_(std::move(on_lull)),
      peer_pid_(peer_of(socket_).pid),
      peer_(static_cast<int>(syscall(SYS_pidfd_open, peer_pid_, 0))) {}

void Line::hang_up() const { shutdown(socket_.get(), SHUT_RDWR); }

bool Line::await(short events, int timeout_ms) const {
  std::array<pollfd, 2> waits{{{socket_.get(), events, 0}, {peer_.get(), POLLIN, 0}}};
  if (poll(waits.data(), waits.size(), timeout_ms) <= 0 && timeout_ms != 0) on_lull_();
  return (waits[0].revents & events) != 0 || (waits[0].revents | waits[1].revents) == 0;
}

bool Line::send(const Message& message, const std::vector<int>& files) {
  const std::string fields = Value(message.fields).to_json();
  const Lengths lengths{static_cast<std::uint32_t>(fields.size()),
                        static_cast<std::uint32_t>(message.bytes.size())};
  std::string all =
      std::string(reinterpret_cast<const char*>(&lengths), sizeof lengths) + fields + message.bytes;
  for (std::size_t done = 0; done < all.size();) {
    Parcel parcel(&all[done], all.size() - done, done == 0 ? files.size() : 0);
    if (cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header)) {
      rights->cmsg_len = CMSG_LEN(files.size() * sizeof(int));
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), files.data(), files.size() * sizeof(int));
    }
    const ssize_t count = sendmsg(socket_.get(), &parcel.header, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && !(is_only_delayed() && await(POLLOUT, lull_ms))) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

bool Line::receive_exactly(void* into, std::size_t nbyte, std::vector<Descriptor>& files) {
  for (std::size_t done = 0; done < nbyte;) {
    Parcel parcel(static_cast<char*>(into) + done, nbyte - done, most_files);
    const ssize_t count = recvmsg(socket_.get(), &parcel.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count < 0 && is_only_delayed() && await(POLLIN, lull_ms)) continue;
    if (count <= 0) return false;
    done += count;
    const cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + at, sizeof number);
      files.emplace_back(number);
    }
    if (files.size() > most_files) return false;
  }
  return true;
}

std::optional<Message> Line::receive(std::size_t most_nbyte) {
  Message message;
  Lengths lengths{};
  if (!receive_exactly(&lengths, sizeof lengths, message.files)) return std::nullopt;
  if (std::size_t{lengths[0]} + lengths[1] > most_nbyte) fail("a message is too long");
  std::string fields(lengths[0], '\0');
  message.bytes.resize(lengths[1]);
  if (!receive_exactly(fields.data(), fields.size(), message.files) ||
      !receive_exactly(message.bytes.data(), message.bytes.size(), message.files))
    return std::nullopt;
  message.fields = from_own_json(fields).as_map();
  return message;
}

}  // namespace bifrost::detail::shared
