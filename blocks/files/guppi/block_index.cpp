#include <bifrost/blocks/files/guppi/block_index.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::guppi {
namespace {

constexpr Index most_channels = Index{1} << 24;
constexpr int microseconds = 1'000'000;

// Headers round their numbers, some to six digits.
bool agree(const Rational& a, const Rational& b) { return (a - b).abs() <= b.abs() / 100'000; }

void read_band(const Cards& cards, Geometry& geometry) {
  const Rational total = cards.number("OBSBW").value_or(0);
  Rational width = cards.number("CHAN_BW").value_or(0);
  // The total has the same digits for a larger number, and some recorders sign only it.
  if (width == 0 || agree(total.abs(), width.abs() * geometry.nchan)) {
    width = (width < 0 ? -total.abs() : total) / geometry.nchan;
  }
  const std::optional<double> stated_time = cards.number("TBIN");
  if (stated_time && !(*stated_time > 0))
    fail("the header's TBIN is {}, but must be positive", *stated_time);
  if (width == 0 && !stated_time) fail("the header has none of OBSBW, CHAN_BW and TBIN");
  if (width == 0) width = 1 / (Rational(*stated_time) * microseconds);
  const Rational critical_time = 1 / (width.abs() * microseconds);
  geometry.sample_time =
      !stated_time || agree(*stated_time, critical_time) ? critical_time : *stated_time;
  geometry.channel_width = width;
  geometry.first_frequency =
      cards.number("OBSFREQ").value_or(0) - width * Rational(geometry.nchan - 1, 2);
}

Geometry read_geometry(const Cards& cards) {
  Geometry geometry;
  geometry.nchan = cards.required_integer("OBSNCHAN");
  if (geometry.nchan < 1 || geometry.nchan > most_channels) {
    fail("the header's OBSNCHAN is {}, but must be from 1 to {}", geometry.nchan, most_channels);
  }
  const Index npol = cards.required_integer("NPOL");
  if (npol < 1 || npol > 4) fail("the header's NPOL is {}, but must be from 1 to 4", npol);
  geometry.npol = std::min<Index>(npol, 2);
  const Index nbit = cards.integer("NBITS").value_or(8);
  if (nbit != 2 && nbit != 4 && nbit != 8 && nbit != 16) {
    fail("the header's NBITS is {}, but must be 2, 4, 8 or 16", nbit);
  }
  geometry.nbit = static_cast<int>(nbit);
  const std::string packets = lower_case(cards.text("PKTFMT").value_or(""));
  if (packets == "vdif") fail("it holds VDIF samples (PKTFMT), which are not decoded");
  if (lower_case(cards.text("DATATYPE").value_or("")) == "float") {
    fail("it holds floating-point samples (DATATYPE), which are not decoded");
  }
  if (const Index nantenna = cards.integer("NANTS").value_or(1); nantenna > 1) {
    fail("it holds {} antennas (NANTS), but only one is decoded", nantenna);
  }
  geometry.time_slowest = packets == "simple";
  geometry.overlap = cards.integer("OVERLAP").value_or(0);
  read_band(cards, geometry);
  return geometry;
}

Index samples_in_block(const Cards& cards, const Geometry& geometry) {
  const Index nbyte = cards.required_integer("BLOCSIZE");
  if (nbyte < 1 || nbyte > Index{1} << 40 || 8 * nbyte % geometry.sample_nbit() != 0) {
    fail(
        "the header's BLOCSIZE is {}, which is no number of samples of {} channels, {} "
        "polarisations and {} bits",
        nbyte, geometry.nchan, geometry.npol, geometry.nbit);
  }
  const Index nsample = 8 * nbyte / geometry.sample_nbit();
  if (geometry.overlap < 0 || geometry.overlap >= nsample) {
    fail("the header's OVERLAP is {}, but a block has {} samples", geometry.overlap, nsample);
  }
  return nsample;
}

// The samples that one step of PKTIDX stands for, or 0 if it counts nothing.
Rational samples_per_index(const BlockIndex& index, const std::vector<Index>& packets) {
  const Cards& cards = index.first_cards;
  const Index hop = index.block_nsample - index.geometry.overlap;
  Rational stated =
      Rational(cards.integer("PKTSIZE").value_or(0)) * 8 / index.geometry.sample_nbit();
  if (const Index per_block = cards.integer("PIPERBLK").value_or(0); per_block > 0)
    stated = {hop, per_block};
  if (packets.size() < 2) return std::max<Rational>(stated, 0);

  std::vector<Index> steps;
  for (std::size_t i = 1; i < packets.size(); ++i) steps.push_back(packets[i] - packets[i - 1]);
  const auto [least, most] = std::ranges::minmax(steps);
  if (least == 0 && most == 0) return 0;
  // Some recorders count samples, or packets of another size, whatever PKTSIZE says.
  const bool counts_samples = least == hop && !cards.text("PIPERBLK");
  const bool fits = stated > 0 && (stated * least / hop).denominator() == 1;
  return least <= 0 || (fits && !counts_samples) ? stated : Rational(hop, least);
}

void place_blocks(BlockIndex& index, const std::vector<Index>& packets) {
  const Rational per_index = index.samples_per_packet = samples_per_index(index, packets);
  index.first_packet = index.first_cards.integer("PKTIDX").value_or(0);
  index.start =
      index.scan_start.value_or(0) + per_index * index.first_packet * index.geometry.sample_time;
  for (std::size_t i = 1; i < index.blocks.size(); ++i) {
    const Index expected = index.blocks[i - 1].end_sample() - index.geometry.overlap;
    const Rational first = per_index == 0 ? expected : per_index * (packets[i] - packets.front());
    if (packets[i] < packets[i - 1] || first < expected || first.denominator() != 1 ||
        first > expected + most_missing_blocks * index.block_nsample) {
      fail("PKTIDX jumps from {} to {} at block {}, which no run of missing blocks explains",
           packets[i - 1], packets[i], i);
    }
    index.blocks[i].first_sample = first.floor();
  }
}

void warn_of_disagreements(const BlockIndex& index, const std::string& name) {
  const Geometry& geometry = index.geometry;
  const double total = index.first_cards.number("OBSBW").value_or(0);
  const Rational width = geometry.channel_width.abs();
  if (total != 0 && !agree(std::abs(total), width * geometry.nchan)) {
    warn("{}: OBSBW is {} MHz, but {} channels of CHAN_BW make {} MHz; CHAN_BW is used", name,
         total, geometry.nchan, (width * geometry.nchan).to_double());
  }
  if (index.first_packet != 0 && index.samples_per_packet == 0) {
    warn("{}: it does not say what PKTIDX counts, so on its own it starts with its scan", name);
  }
  if (!index.first_cards.text("OBSFREQ"))
    warn("{}: there is no OBSFREQ, so the band is centred on 0", name);
}

// Direct I/O may pad the samples of a block as it does the header.
Index next_header_offset(const InputFile& file, const Cards& cards, Range data) {
  if (matches(file.read_text(data.end, card_nbyte))) return data.end;
  return std::min(file.size(), data.begin + cards.padded(data.size()));
}

// A recorder that dies leaves zeros in the space that it had set aside.
std::optional<Cards> later_cards(const InputFile& file, Index offset) {
  const bool blank =
      file.read_text(offset, card_nbyte).find_first_not_of('\0') == std::string::npos;
  return blank ? std::nullopt : Cards::read(file, offset);
}

}  // namespace

BlockIndex::BlockIndex(const InputFile& file) {
  std::optional<Cards> cards = Cards::read(file, 0);
  if (!cards) fail("the file ends inside its first header");
  first_cards = *cards;
  geometry = read_geometry(first_cards);
  block_nsample = samples_in_block(first_cards, geometry);
  if (const auto day = first_cards.number("STT_IMJD")) {
    scan_start = unix_from_mjd(*day) + first_cards.number("STT_SMJD").value_or(0) +
                 first_cards.number("STT_OFFS").value_or(0);
  }

  std::vector<Index> packets;
  Index offset = 0;
  for (; cards; cards = later_cards(file, offset)) {
    const Index nsample = concerning(fmt::format("block {}", blocks.size()), [&] {
      if (read_geometry(*cards) != geometry)
        fail("its band or sample format differs from the first block's");
      return samples_in_block(*cards, geometry);
    });
    const Index data_offset = offset + cards->nbyte();
    const Index end = data_offset + nsample * geometry.sample_nbit() / 8;
    if (end > file.size()) break;
    const Index packet = cards->integer("PKTIDX").value_or(0);
    if (packet > Index{1} << 61 || packet < -(Index{1} << 61))
      fail("the header's PKTIDX is {}, which is too large", packet);
    blocks.push_back({.data_offset = data_offset, .nsample = nsample});
    packets.push_back(packet);
    offset = next_header_offset(file, *cards, {data_offset, end});
  }
  constexpr Index largest_absent_block_nbit = Index{8} << 30;
  if (blocks.empty() && block_nsample * geometry.sample_nbit() > largest_absent_block_nbit) {
    fail("the header's BLOCSIZE is {}, but the file has {} bytes",
         first_cards.required_integer("BLOCSIZE"), file.size());
  }
  place_blocks(*this, packets);
  const std::string name = file.path().string();
  warn_of_disagreements(*this, name);
  if (offset < file.size()) {
    warn("{}: the file is cut short: block {} is incomplete, and its {} bytes are ignored", name,
         blocks.size(), file.size() - offset);
  }
}

}  // namespace bifrost::detail::guppi
