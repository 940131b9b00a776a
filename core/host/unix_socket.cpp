#include <fcntl.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/unix_socket.hpp>

namespace bifrost::detail {

SocketName::SocketName(const std::filesystem::path& path)
    : folder_(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
  address_.sun_family = AF_UNIX;
  fmt::format_to_n(address_.sun_path, sizeof address_.sun_path - 1, "/proc/self/fd/{}/{}",
                   folder_.get(), path.filename().string());
}

Descriptor unix_socket(int flags) {
  Descriptor result(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!result) fail("cannot open a socket: {}", system_message(errno));
  return result;
}

ucred peer_of(const Descriptor& socket) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace bifrost::detail
