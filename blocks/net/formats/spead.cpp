// SPEAD that describes itself: heaps are placed by their counters, and typed by their descriptor.

#include <bifrost/blocks/files/npy/npy_header.hpp>
#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/blocks/net/formats/spead_heaps.hpp>
#include <bifrost/blocks/net/formats/spead_packet.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <deque>

namespace bifrost::detail::net {
namespace {

using namespace spead;

// The description of our own samples is this, and then the stream's header at the first heap.
constexpr std::string_view own_description = "Bifrost stream: ";
// Our heap counters have the sequence above this bit, so that none comes twice.
constexpr int sequence_shift = 40;
constexpr Word heap_mask = (Word{1} << sequence_shift) - 1;
constexpr Index usual_payload_nbyte = 8192;
// Our heaps and their descriptor share a tag: this mark, and below it a digest of the descriptor.
// It travels as padding, which other receivers ignore.
constexpr Word own_mark = 0xBF57;
constexpr int mark_shift = 32;
// A packet's memo has the digest of its descriptor, and above it the heaps skipped before its own.
constexpr int digest_nbit = 28;
constexpr Word digest_mask = (Word{1} << digest_nbit) - 1;

Word tag_of(const View& view) {
  const Word tag = view.find(padding_id).value_or(Item{}).value;
  return tag >> mark_shift == own_mark ? tag : 0;
}

struct Described {
  Word id = 0;
  npy::ArrayHeader array{};
  Index nbyte = 0;
  std::optional<Header> own{};
  /// 0 unless it is ours.
  Word tag = 0;
  /// Changes with the descriptor.
  Word digest = 0;
};

// Descriptors without a NumPy type have a list of fields, of which we take single numbers.
npy::ArrayHeader array_from_fields(Bytes format, Bytes shape, int address_nbyte) {
  const int width = 8 - address_nbyte;
  if (std::ssize(format) != 1 + width) fail("it is no plain array");
  npy::ArrayHeader array{
      .dtype = fmt::format("{}{}", text_of(format)[0], Field{"", 1, width}(format)),
      .shape = {},
      .big_endian = true};
  for (; std::ssize(shape) > address_nbyte; shape = shape.subspan(1 + address_nbyte)) {
    if (shape[0] != std::byte{0}) fail("its size is not fixed");
    array.shape.push_back(Field{"", 1, address_nbyte}.number(shape));
  }
  return array;
}

std::optional<Described> read_descriptor(Bytes bytes, Word tag) try {
  View view;
  if (const Verdict verdict = view.parse(bytes);
      verdict != Verdict::data && verdict != Verdict::control)
    return std::nullopt;
  const auto part = [&](Word id) {
    for (Index i = 0; i < view.nitem(); ++i) {
      if (view.item(i).id == id) return view.contents(i);
    }
    return Bytes();
  };
  Described result{view.find(described_id).value_or(Item{}).value};
  result.array = part(dtype_id).empty()
                     ? array_from_fields(part(format_id), part(shape_id), view.address_nbit / 8)
                     : npy::parse_dictionary(text_of(part(dtype_id)));
  if (result.array.fortran_order) std::ranges::reverse(result.array.shape);
  result.nbyte = nbyte_of(result.array.dtype, result.array.shape);
  if (const auto text = text_of(part(description_id));
      tag != 0 && text.starts_with(own_description)) {
    result.own = Header::from_json(text.substr(own_description.size()));
    result.tag = tag;
    if (result.own->frame_axis() != 0 || 8 * result.nbyte % result.own->frame_nbit() != 0)
      return std::nullopt;
  }
  result.digest = (std::hash<std::string_view>()(text_of(view.payload)) + 2 * tag) & digest_mask;
  result.digest |= 1;
  return result;
} catch (const Error&) {
  return std::nullopt;
}

Buffer descriptor_heap(Word heap, Word tag, const Header& header, Index nframe) {
  DType dtype = header.dtype;
  Shape shape = header.shape(nframe);
  if (dtype.component_nbit() < 8 || shape.rank() == max_rank) {
    shape = {nbyte_of(dtype, shape)};
    dtype = "u8";
  } else if (dtype.is_complex() && (!dtype.is_floating() || dtype.component_nbit() == 16)) {
    shape.push_back(2);
    dtype = dtype.as_real();
  }
  Buffer lengths(7 * shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis)
    Field{"length", 7 * axis + 1, 6}.put(lengths.data(), shape[axis]);
  const std::string description = std::string(own_description) + header.to_json();
  const std::string dictionary = npy::format_dictionary(dtype, shape);
  const Buffer descriptor = heap_packet(1, {{described_id, samples_id}},
                                        {{name_id, bytes_of("samples")},
                                         {description_id, bytes_of(description)},
                                         {shape_id, lengths},
                                         {dtype_id, bytes_of(dictionary)}});
  return heap_packet(heap, {{padding_id, tag}}, {{descriptor_id, descriptor}});
}

class Spead final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    View view;
    const Verdict verdict = view.parse(bytes);
    if (verdict != Verdict::data && verdict != Verdict::control) return verdict;
    if (view.nbyte != std::ssize(bytes)) return Verdict::wrong_size;
    const Word tag = tag_of(view);
    if (view.offset == 0 && packet.memo < 0) {
      if (view.has_descriptors) read_descriptors(view);
      if (verdict == Verdict::control && tag == 0) heaps_.skip(view.heap);
    }
    if (verdict == Verdict::control || !heaps_.find_samples(view, packet)) return Verdict::control;
    const Described* described = description_of(tag, packet);
    // Our sender repeats its descriptor, so a receiver that joins late has only to wait.
    if (described == nullptr && tag != 0) return Verdict::undetermined;

    const bool is_own = tag != 0 && described->own;
    const Index nskipped = packet.memo >= 0 ? packet.memo >> digest_nbit
                           : is_own         ? 0
                                            : heaps_.nskipped_before(view.heap);
    packet.memo =
        nskipped << digest_nbit | static_cast<Index>(described == nullptr ? 0 : described->digest);
    const Word number = is_own ? (view.heap & heap_mask) - 1
                               : view.heap - std::min<Word>(view.heap, src0(1) + nskipped);
    if (!is_own && view.heap < static_cast<Word>(src0(1))) return Verdict::unknown_source;
    packet.count = is_own ? number : number / nsrc();
    packet.source = is_own ? 0 : static_cast<Index>(number % nsrc());
    packet.setup = {described == nullptr ? 0 : described->digest,
                    is_own ? view.heap >> sequence_shift : 0};
    return Verdict::data;
  }

  std::string lack() const override { return "their descriptor never came"; }

  Layout describe(const Opening& opening) const override {
    const auto described =
        std::ranges::find(described_, opening.packet.setup[0], &Described::digest);
    if (described != described_.end() && described->own) {
      if (nsrc() != 1) fail("this SPEAD stream has one source, but nsrc is {}", nsrc());
      Header header = *described->own;
      const Index nframe = 8 * described->nbyte / header.frame_nbit();
      if (auto& times = header.axes[0].scale)
        times->offset += times->step * nframe * opening.packet.count;
      header.gulp_nframe = 0;
      return {header, header.shape(nframe)};
    }
    const npy::ArrayHeader array = described == described_.end()
                                       ? npy::ArrayHeader{"u8", {opening.packet.whole_nbyte}}
                                       : described->array;
    const Clock clock{settings_.epoch.value_or(0), settings_.sample_rate};
    Header header{array.dtype, {clock.axis(opening.packet.count)}};
    if (nsrc() > 1) header.axes.push_back({"source", nsrc()});
    for (int i = 0; i < array.shape.rank(); ++i)
      header.axes.push_back({fmt::format("axis{}", i + 1), array.shape[i]});
    Shape extent = header.shape(1);
    if (nsrc() > 1) extent[1] = 1;
    return {header, extent, array.big_endian ? byte_swapper(array.dtype) : nullptr};
  }

  Index length_of(Bytes ahead) const override { return spead::length_of(ahead); }

  Sending plan(const Header& input) override {
    if (nsrc() != 1) fail("spead sends one source: declare a format in a YAML file for more");
    const Arrangement axes = Arrangement::frames_first(input);
    const Header& header = axes.header();
    const Index part_nbyte = settings_.size.value_or(usual_payload_nbyte);
    const auto nframe = static_cast<Index>(
        std::bit_floor<Word>(std::max<Index>(1, 8 * part_nbyte / header.frame_nbit())));
    const Index heap_nbyte = nbyte_of(header.dtype, header.shape(nframe));
    if (heap_nbyte > largest_heap_nbyte)
      fail("a frame of {} is too large for a heap", header.summary());
    const Word base = (nsequence_++ & 0xFF) << sequence_shift;
    const Word tag = own_mark << mark_shift |
                     ((std::hash<std::string>()(header.to_json()) + nframe) & 0xFFFF'FFFF);
    return {.axes = axes,
            .extent = header.shape(nframe),
            .header_nbyte = header_nbyte(2),
            .write_header =
                [=](const Slot& slot, std::byte* bytes) {
                  write_header(bytes, base + 1 + slot.set, heap_nbyte, slot.bytes,
                               std::array{Item{samples_id, 0, false}, Item{padding_id, tag}});
                },
            .part_nbyte = part_nbyte,
            .announcement = descriptor_heap(base, tag, header, nframe),
            .farewell = heap_packet(base + heap_mask, {{stream_control_id, stream_stop}},
                                    {{padding_id, bytes_of(" ")}})};
  }

 private:
  static constexpr std::size_t nremembered = 8;

  const Described* description_of(Word tag, const Packet& packet) const {
    const Word known = packet.memo < 0 ? 0 : packet.memo & digest_mask;
    for (const Described& each : described_) {
      if (each.nbyte == packet.whole_nbyte && each.tag == tag &&
          (known == 0 || each.digest == known))
        return &each;
    }
    return nullptr;
  }

  void read_descriptors(const View& view) {
    heaps_.remember(view);
    for (Index i = 0; i < view.nitem(); ++i) {
      if (view.item(i).id != descriptor_id) continue;
      const auto found = read_descriptor(view.contents(i), tag_of(view));
      // Smaller items travel in the header.
      if (!found || (!found->own && 8 * found->nbyte <= view.address_nbit)) continue;
      std::erase_if(described_,
                    [&](const Described& each) { return each.digest == found->digest; });
      described_.push_front(*found);
      if (described_.size() > nremembered) described_.pop_back();
    }
  }

  /// The latest first.
  std::deque<Described> described_;
  Heaps heaps_;
  Word nsequence_ = 0;
};

}  // namespace

std::unique_ptr<PacketFormat> make_spead(FormatSettings settings) {
  return std::make_unique<Spead>(std::move(settings));
}

}  // namespace bifrost::detail::net
