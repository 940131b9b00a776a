#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <bifrost/core/host/descriptor.hpp>
#include <filesystem>

namespace bifrost::detail {

/// An address by way of its folder's descriptor, so that the folder's path may be of any length.
class SocketName {
 public:
  static constexpr socklen_t size = sizeof(sockaddr_un);

  explicit SocketName(const std::filesystem::path& path);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor folder_;
  sockaddr_un address_{};
};

/// A stream socket.
Descriptor unix_socket(int flags);

/// Its process id is 0 if it lies in another container.
ucred peer_of(const Descriptor& socket);

}  // namespace bifrost::detail
