#pragma once

#include <netinet/in.h>

#include <bifrost/core/host/descriptor.hpp>
#include <string>

namespace bifrost::detail::net {

/// An IPv4 or IPv6 address with a port.
class Address {
 public:
  /// From "HOST:PORT" or "[IPv6]:PORT". Without a host it is every IPv4 address of this machine.
  explicit Address(const std::string& text);
  /// What a socket is bound to.
  explicit Address(const Descriptor& socket);
  /// What a socket is connected to. Throws if it is not.
  static Address peer_of(const Descriptor& socket);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  bool is_ipv6() const { return storage_.ss_family == AF_INET6; }
  const sockaddr_in& ipv4() const { return reinterpret_cast<const sockaddr_in&>(storage_); }
  const sockaddr_in6& ipv6() const { return reinterpret_cast<const sockaddr_in6&>(storage_); }
  bool is_multicast() const;
  int port() const { return ntohs(is_ipv6() ? ipv6().sin6_port : ipv4().sin_port); }
  std::string to_string() const;

  /// A UDP socket of its family.
  Descriptor open_socket() const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

/// Another descriptor for a UDP socket that someone else has opened.
Descriptor share_socket(int socket);

/// 0 for an empty name, which lets the kernel choose.
unsigned interface_index(const std::string& name);

template <class Value>
bool set_option(const Descriptor& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

}  // namespace bifrost::detail::net
