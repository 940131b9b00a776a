#include <fcntl.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <bifrost/blocks/net/transport/address.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstring>
#include <memory>

namespace bifrost::detail::net {

Address::Address(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  const bool bracketed = host.size() > 2 && host.front() == '[' && host.back() == ']';
  const auto number =
      colon == std::string::npos ? std::nullopt : parse_integer(text.substr(colon + 1));
  if (!number || *number < 0 || *number > 65'535 ||
      (!bracketed && host.find(':') != std::string::npos))
    fail("'{}' is not an address such as 10.0.0.2:4000 or [::1]:4000", text);
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host == "*") host = "0.0.0.0";

  addrinfo wanted{};
  wanted.ai_socktype = SOCK_DGRAM;
  wanted.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(*number).c_str(), &wanted, &found))
    fail("{}: cannot find the host: {}", text, gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> all(found, freeaddrinfo);
  // A name with both kinds means IPv4, so that senders and receivers agree.
  for (addrinfo* each = found; each != nullptr && found->ai_family != AF_INET;
       each = each->ai_next) {
    if (each->ai_family == AF_INET) found = each;
  }
  size_ = found->ai_addrlen;
  std::memcpy(&storage_, found->ai_addr, size_);
}

Address::Address(const Descriptor& socket) {
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&storage_), &size_);
}

Address Address::peer_of(const Descriptor& socket) {
  Address peer(socket);
  if (getpeername(socket.get(), reinterpret_cast<sockaddr*>(&peer.storage_), &peer.size_) != 0)
    fail("the socket is not connected to an address");
  return peer;
}

Descriptor share_socket(int socket) {
  Descriptor shared(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  int type = 0;
  socklen_t size = sizeof type;
  if (!shared || getsockopt(shared.get(), SOL_SOCKET, SO_TYPE, &type, &size) != 0 ||
      type != SOCK_DGRAM)
    fail("descriptor {} is not an open UDP socket", socket);
  return shared;
}

bool Address::is_multicast() const {
  return is_ipv6() ? IN6_IS_ADDR_MULTICAST(&ipv6().sin6_addr)
                   : IN_MULTICAST(ntohl(ipv4().sin_addr.s_addr));
}

std::string Address::to_string() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(get(), size_, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return is_ipv6() ? fmt::format("[{}]:{}", host.data(), port())
                   : fmt::format("{}:{}", host.data(), port());
}

Descriptor Address::open_socket() const {
  Descriptor result(socket(storage_.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (const int code = errno; !result)
    fail("{}: cannot open a socket: {}", to_string(), system_message(code));
  return result;
}

unsigned interface_index(const std::string& name) {
  const unsigned index = name.empty() ? 0 : if_nametoindex(name.c_str());
  if (index == 0 && !name.empty()) fail("there is no network interface '{}'", name);
  return index;
}

}  // namespace bifrost::detail::net
