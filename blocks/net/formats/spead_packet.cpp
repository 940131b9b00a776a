#include <bifrost/blocks/net/formats/spead_packet.hpp>

namespace bifrost::detail::net::spead {
namespace {

constexpr Field magic{"magic number", 0, 2}, id_nbyte{"ID width", 2},
    address_nbyte{"address width", 3}, item_count{"item count", 6, 2}, pointer{"item", 0, 8};
constexpr Word magic_number = 0x5304;

void write_item(std::byte* place, const Item& item) {
  pointer.bits("mode", 63, 1).put(place, item.is_immediate);
  pointer.bits("item ID", 48, 15).put(place, item.id);
  pointer.bits("item value", 0, 48).put(place, item.value);
}

}  // namespace

Item View::item(Index number) const {
  const Word all = pointer(pointers.subspan(8 * number));
  return {all << 1 >> (address_nbit + 1), all & ((Word{1} << address_nbit) - 1), all >> 63 != 0};
}

Verdict View::parse(Bytes bytes) {
  if (bytes.size() < 8) return Verdict::wrong_size;
  if (magic(bytes) != magic_number || id_nbyte(bytes) + address_nbyte(bytes) != 8 ||
      id_nbyte(bytes) == 0 || address_nbyte(bytes) == 0) {
    return Verdict::bad_header;
  }
  if (bytes.size() < 8 + 8 * item_count(bytes)) return Verdict::wrong_size;
  address_nbit = 8 * static_cast<int>(address_nbyte(bytes));
  pointers = bytes.subspan(8, 8 * item_count(bytes));
  Index length = -1;
  bool has_counter = false;
  for (Index i = 0; i < nitem(); ++i) {
    const auto [id, value, is_immediate] = item(i);
    switch (id) {
      case heap_counter_id:
        heap = value;
        has_counter = true;
        break;
      case heap_size_id: heap_nbyte = static_cast<Index>(value); break;
      case heap_offset_id: offset = static_cast<Index>(value); break;
      case payload_length_id: length = static_cast<Index>(value); break;
      case descriptor_id: has_descriptors = is_control = true; break;
      case stream_control_id: is_control = true; break;
      case padding_id: is_control = is_control || !is_immediate; break;
      default: has_samples = has_samples || !is_immediate;
    }
  }
  is_control = (is_control && !has_samples) || length == 0;
  if (!has_counter || offset < 0 || length < 0) return Verdict::bad_header;
  nbyte = 8 + std::ssize(pointers) + length;
  if (nbyte > std::ssize(bytes)) return Verdict::wrong_size;
  payload = bytes.subspan(8 + pointers.size(), length);
  if (is_control) return Verdict::control;
  return offset + length <= heap_nbyte && heap_nbyte <= largest_heap_nbyte ? Verdict::data
                                                                           : Verdict::bad_header;
}

std::optional<Item> View::find(Word id) const {
  for (Index i = 0; i < nitem(); ++i) {
    if (item(i).id == id) return item(i);
  }
  return std::nullopt;
}

Bytes View::contents(Index number) const {
  const Item own = item(number);
  if (own.is_immediate)
    return pointers.subspan(8 * number + 8 - address_nbit / 8, address_nbit / 8);
  Word end = payload.size();
  for (Index i = number + 1; i < nitem(); ++i) {
    if (item(i).is_immediate || item(i).value < own.value) continue;
    end = std::min(end, item(i).value);
    break;
  }
  return offset != 0 || own.value > end ? Bytes() : payload.subspan(own.value, end - own.value);
}

void write_header(std::byte* header, Word heap, Index heap_nbyte, Range payload,
                  std::span<const Item> items) {
  magic.put(header, magic_number);
  id_nbyte.put(header, 2);
  address_nbyte.put(header, 6);
  item_count.put(header, 4 + items.size());
  for (const Item& item :
       {Item{heap_counter_id, heap}, Item{heap_size_id, static_cast<Word>(heap_nbyte)},
        Item{heap_offset_id, static_cast<Word>(payload.begin)},
        Item{payload_length_id, static_cast<Word>(payload.size())}}) {
    write_item(header += 8, item);
  }
  for (const Item& item : items) write_item(header += 8, item);
}

Buffer heap_packet(Word heap, std::vector<Item> immediates,
                   const std::vector<std::pair<Word, Bytes>>& contents) {
  const Index start = header_nbyte(std::ssize(immediates) + std::ssize(contents));
  Buffer packet(start);
  for (const auto& [id, bytes] : contents) {
    immediates.push_back({id, packet.size() - start, false});
    packet.insert(packet.end(), bytes.begin(), bytes.end());
  }
  const Index nbyte = std::ssize(packet) - start;
  write_header(packet.data(), heap, nbyte, {0, nbyte}, immediates);
  return packet;
}

Index length_of(Bytes ahead) {
  View view;
  view.parse(ahead);
  return view.nbyte <= largest_packet_nbyte ? view.nbyte : 0;
}

}  // namespace bifrost::detail::net::spead
