#pragma once

#include <bifrost/blocks/net/packet_format.hpp>

// The Streaming Protocol for Exchanging Astronomical Data, version 4, with 64-bit item pointers.

namespace bifrost::detail::net::spead {

enum Id : Word {
  padding_id = 0,
  heap_counter_id = 1,
  heap_size_id = 2,
  heap_offset_id = 3,
  payload_length_id = 4,
  descriptor_id = 5,
  stream_control_id = 6,
  name_id = 0x10,
  description_id = 0x11,
  shape_id = 0x12,
  format_id = 0x13,
  described_id = 0x14,
  dtype_id = 0x15,
  /// Where we send samples.
  samples_id = 0x4300,
};

inline constexpr Word stream_stop = 2;
/// The items that every packet has, which place its payload.
inline constexpr Index nplacing_item = 4;
inline constexpr Index largest_heap_nbyte = Index{1} << 30;

struct Item {
  Word id = 0;
  /// The value itself, or else its address in the heap.
  Word value = 0;
  bool is_immediate = true;
};

/// The parts of a packet.
struct View {
  int address_nbit = 48;
  Bytes pointers{};
  Bytes payload{};
  Word heap = 0;
  Index heap_nbyte = -1;
  Index offset = -1;
  /// What the header gives for the whole packet.
  Index nbyte = 0;
  bool has_descriptors = false;
  bool has_samples = false;
  bool is_control = false;

  /// It looks at no more than the packet's own bytes, and allows others after them.
  Verdict parse(Bytes bytes);

  Index nitem() const { return std::ssize(pointers) / 8; }
  Item item(Index number) const;
  std::optional<Item> find(Word id) const;
  /// What this packet has of an item that is not immediate.
  Bytes contents(Index number) const;
};

inline Index header_nbyte(Index nitem) { return 8 * (5 + nitem); }

/// In the flavour 64-48. `items` follow the four that place the payload.
void write_header(std::byte* header, Word heap, Index heap_nbyte, Range payload,
                  std::span<const Item> items);

/// A whole heap as one packet.
Buffer heap_packet(Word heap, std::vector<Item> immediates,
                   const std::vector<std::pair<Word, Bytes>>& contents);

Index length_of(Bytes ahead);

}  // namespace bifrost::detail::net::spead
