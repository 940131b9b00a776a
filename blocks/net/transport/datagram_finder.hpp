#pragma once

#include <bifrost/blocks/net/bytes.hpp>
#include <list>
#include <string>

namespace bifrost::detail::net {

/// Finds UDP datagrams in frames from a link, and puts fragments together.
class DatagramFinder {
 public:
  enum class Kind : std::uint8_t { datagram, fragment, unrelated, truncated };

  struct Found {
    Kind kind = Kind::unrelated;
    /// It lasts until the next call.
    Bytes payload{};
    /// -1 if it is not known.
    Index port = -1;
  };

  /// Takes one of libpcap's link types, and throws if it is not known.
  explicit DatagramFinder(int link_type);

  Found find(Bytes frame);
  /// The ports of the datagrams that have been given up since the last call, for want of a
  /// fragment.
  std::vector<Index> take_abandoned(bool at_end);

 private:
  struct Assembly {
    /// The addresses and the identification.
    std::string key;
    Buffer bytes{};
    /// In order, and joined where they touch.
    std::vector<Range> parts{};
    Index nbyte = -1;
    Index latest_frame = 0;
  };

  Found in_ipv4(Bytes packet);
  Found in_ipv6(Bytes packet);
  Found add_fragment(const std::string& key, Index offset, bool is_last, Bytes part);
  void abandon_oldest();

  int link_type_;
  Index nframe_ = 0;
  /// The one that has waited longest comes first.
  std::list<Assembly> assemblies_;
  Buffer whole_;
  std::vector<Index> abandoned_;
};

}  // namespace bifrost::detail::net
