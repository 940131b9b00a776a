#include <netinet/in.h>
#include <pcap/pcap.h>

#include <bifrost/blocks/net/field.hpp>
#include <bifrost/blocks/net/ranges.hpp>
#include <bifrost/blocks/net/transport/datagram_finder.hpp>
#include <bifrost/core/host/fail.hpp>
#include <optional>
#include <utility>

namespace bifrost::detail::net {
namespace {

using Kind = DatagramFinder::Kind;
using Found = DatagramFinder::Found;

constexpr std::size_t most_assemblies = 256;
// Well short of the 65536 datagrams after which an identification of IPv4 comes again.
constexpr Index most_frames_between_fragments = 8192;
constexpr Index udp_header_nbyte = 8;

Index at(Bytes bytes, int offset, int nbyte = 1) { return Field{"", offset, nbyte}.number(bytes); }

// The bytes of the link's header, and where in it the EtherType is, if it has one.
struct Link {
  int nbyte;
  int type_offset = -1;
};

std::optional<Link> link_of(int link_type) {
  switch (link_type) {
    case DLT_EN10MB: return Link{14, 12};
    case DLT_LINUX_SLL: return Link{16, 14};
    case DLT_LINUX_SLL2: return Link{20, 0};
    case DLT_NULL:
    case DLT_LOOP: return Link{4};
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6: return Link{0};
    default: return std::nullopt;
  }
}

Index port_of(Bytes udp) { return udp.size() >= 4 ? at(udp, 2, 2) : -1; }

// Checksums are not looked at: where the network card makes them, recordings have them wrong.
Found in_udp(Bytes udp) {
  if (std::ssize(udp) < udp_header_nbyte || at(udp, 4, 2) > std::ssize(udp))
    return {Kind::truncated, {}, port_of(udp)};
  if (at(udp, 4, 2) < udp_header_nbyte) return {};
  return {Kind::datagram, udp.subspan(udp_header_nbyte, at(udp, 4, 2) - udp_header_nbyte),
          port_of(udp)};
}

}  // namespace

DatagramFinder::DatagramFinder(int link_type) : link_type_(link_type) {
  if (!link_of(link_type)) {
    fail("its link type is {}, but only Ethernet, raw IP, loopback and Linux's \"any\" are read",
         pcap_datalink_val_to_description_or_dlt(link_type));
  }
}

Found DatagramFinder::find(Bytes frame) {
  ++nframe_;
  while (!assemblies_.empty() &&
         nframe_ - assemblies_.front().latest_frame > most_frames_between_fragments)
    abandon_oldest();

  const Link link = *link_of(link_type_);
  if (std::ssize(frame) <= link.nbyte) return {};
  Bytes packet = frame.subspan(link.nbyte);
  if (link.type_offset >= 0) {
    Index type = at(frame, link.type_offset, 2);
    for (; (type == 0x8100 || type == 0x88A8 || type == 0x9100) && packet.size() > 4;
         packet = packet.subspan(4))
      type = at(packet, 2, 2);
    if (type != 0x0800 && type != 0x86DD) return {};
  }
  const Index version = at(packet, 0) >> 4;
  return version == 4 ? in_ipv4(packet) : version == 6 ? in_ipv6(packet) : Found{};
}

Found DatagramFinder::in_ipv4(Bytes packet) {
  const Index header_nbyte = 4 * (at(packet, 0) & 15);
  if (header_nbyte < 20 || std::ssize(packet) < header_nbyte || at(packet, 9) != IPPROTO_UDP ||
      at(packet, 2, 2) < header_nbyte)
    return {};
  const Bytes part =
      packet.first(std::min(at(packet, 2, 2), std::ssize(packet))).subspan(header_nbyte);
  const Index offset = 8 * (at(packet, 6, 2) & 0x1FFF);
  const bool is_last = (at(packet, 6, 2) & 0x2000) == 0;
  if (offset == 0 && is_last) return in_udp(part);
  return add_fragment(
      std::string(text_of(packet.subspan(12, 8))).append(text_of(packet.subspan(4, 2))), offset,
      is_last, part);
}

Found DatagramFinder::in_ipv6(Bytes packet) {
  constexpr Index header_nbyte = 40;
  if (std::ssize(packet) < header_nbyte) return {};
  Bytes rest =
      packet.subspan(header_nbyte, std::min(at(packet, 4, 2), std::ssize(packet) - header_nbyte));
  for (Index next = at(packet, 6); next != IPPROTO_UDP;) {
    if (rest.size() < 8) return {};
    if (next == IPPROTO_FRAGMENT && at(rest, 0) == IPPROTO_UDP) {
      return add_fragment(
          std::string(text_of(packet.subspan(8, 32))).append(text_of(rest.subspan(4, 4))),
          at(rest, 2, 2) & ~7, (at(rest, 3) & 1) == 0, rest.subspan(8));
    }
    const Index nbyte = 8 * (at(rest, 1) + 1);
    if ((next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING && next != IPPROTO_DSTOPTS) ||
        nbyte > std::ssize(rest))
      return {};
    next = at(rest, 0);
    rest = rest.subspan(nbyte);
  }
  return in_udp(rest);
}

Found DatagramFinder::add_fragment(const std::string& key, Index offset, bool is_last, Bytes part) {
  const Range range{offset, offset + std::ssize(part)};
  if (range.end > largest_packet_nbyte || part.empty()) return {};
  if (const auto known = std::ranges::find(assemblies_, key, &Assembly::key);
      known != assemblies_.end()) {
    assemblies_.splice(assemblies_.end(), assemblies_, known);
  } else {
    if (assemblies_.size() == most_assemblies) abandon_oldest();
    assemblies_.push_back({key});
  }
  Assembly& assembly = assemblies_.back();
  assembly.latest_frame = nframe_;
  if (add_range(assembly.parts, range)) {
    assembly.bytes.resize(std::max(std::ssize(assembly.bytes), range.end));
    std::ranges::copy(part, assembly.bytes.begin() + offset);
    if (is_last) assembly.nbyte = range.end;
  }
  if (assembly.parts.front() != Range{0, assembly.nbyte}) return {Kind::fragment};
  whole_ = std::move(assembly.bytes);
  assemblies_.pop_back();
  return in_udp(whole_);
}

void DatagramFinder::abandon_oldest() {
  const Assembly& oldest = assemblies_.front();
  abandoned_.push_back(oldest.parts.front().begin == 0 ? port_of(oldest.bytes) : -1);
  assemblies_.pop_front();
}

std::vector<Index> DatagramFinder::take_abandoned(bool at_end) {
  while (at_end && !assemblies_.empty()) abandon_oldest();
  return std::exchange(abandoned_, {});
}

}  // namespace bifrost::detail::net
