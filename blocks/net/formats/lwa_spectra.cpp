// cor, tbf and tbx: visibilities and spectra of the whole array.

#include <bifrost/blocks/net/formats/lwa.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cmath>
#include <map>

namespace bifrost::detail::net {
namespace {

class Cor final : public PacketFormat, CorFields {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    const Index nbyte = std::ssize(bytes) - header_nbyte;
    const Index nchan = settings_.size.value_or(nbyte / channel_nbyte);
    if (nbyte <= 0 || nbyte != nchan * channel_nbyte) return Verdict::wrong_size;
    const Share share = share_of(bytes);
    const Index start = chan0.number(bytes) - share.nsum * nchan * share.server;
    if (!starts_lwa_packet(bytes) || lwa_type(bytes) != own_type || share.nserver == 0 ||
        share.nsum == 0 || length(bytes) == 0 || start < 0) {
      return Verdict::bad_header;
    }
    if (share.server < 0 || share.server >= share.nserver || nsrc() % share.nserver != 0)
      return Verdict::unknown_source;
    const Index nstand = stands_for(nsrc() / share.nserver);
    const Index i = stand_i.number(bytes) - 1;
    const Index j = stand_j.number(bytes) - 1;
    if (i < 0 || i > j || j >= nstand) return Verdict::unknown_source;
    packet.count = time_tag(bytes);
    packet.step = ticks_in(bytes);
    packet.source = (baseline(i, j, nstand) + 1 - src0(1)) * share.nserver + share.server;
    packet.setup = {static_cast<Word>(start), nsum(bytes) << 8 | nserver(bytes), length(bytes)};
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const Share share = share_of(bytes);
    const Index nchan = std::ssize(opening.packet.payload) / channel_nbyte;
    const auto start = static_cast<Index>(opening.packet.setup[0]);
    return {{.dtype = *dtype(),
             .axes = {lwa_clock(settings_).axis(opening.packet.count, opening.packet.step),
                      {"baseline", nsrc() / share.nserver},
                      channels_.axis(start, nchan * share.nserver, share.nsum),
                      two_pols("pol_i"),
                      two_pols("pol_j")},
             .keys = {{"gain", gain(bytes)}, {"nstation", stands_for(nsrc() / share.nserver)}}},
            {1, 1, nchan, 2, 2}};
  }

  Index length_of(Bytes ahead) const override {
    return length_to_next(ahead, lwa_sync, lwa_sync_word, header_nbyte, channel_nbyte,
                          settings_.size, last_length_);
  }

  std::optional<DType> dtype() const override { return "cf32"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time", "baseline", "freq", "pol_i", "pol_j"});
    const Shape shape = axes.header().shape();
    const Axis& freq = axes.header().axes[2];
    for (const int axis : {3, 4}) require_length(axes.header().axes[axis], 2);
    require_stands(shape[1]);

    const Index nchan = packet_nchan(shape[2], channel_nbyte, shape[1]);
    const Index servers = shape[2] / nchan;
    const Index summed =
        std::max<Index>(1, (freq.scale_in("MHz").step / channels_.width_mhz).round());
    const Clock clock = lwa_clock(settings_);
    const Word step = clock.ticks_in(input);
    const bool in_ticks = settings_.name == "cor-ticks";
    if (in_ticks ? step < least_in_ticks : step % hundredth != 0) {
      fail("an integration of {} ticks cannot be told in {}", step,
           in_ticks ? "cor-ticks, which starts at a million"
                    : "hundredths of a second: use cor-ticks");
    }
    return {axes,
            {1, 1, nchan, 2, 2},
            header_nbyte,
            [=, first = clock.first_count(input), channel = channels_.first_of(freq, summed),
             own_gain = key_or(input, "gain", 0)](const Slot& slot, std::byte* header) {
              nsum.put(header, summed);
              nserver.put(header, servers);
              server.put(header, slot.source % servers + 1);
              write_header({.sequence = first + slot.set * step,
                            .source = slot.source / servers,
                            .nsrc = shape[1],
                            .chan0 = channel + slot.source % servers * nchan * summed,
                            .gain = own_gain,
                            .decimation = static_cast<Index>(in_ticks ? step : step / hundredth)},
                           header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, channel_nbyte * named_size(), write_header};
  }

 private:
  // The source is the baseline, and the tuning holds the three bytes after the lwa_type.
  static void write_header(const RawFields& raw, std::byte* header) {
    const Index nstand = require_stands(raw.nsrc);
    if (raw.source < 0 || raw.source >= raw.nsrc)
      fail("there is no baseline {} among {}", raw.source, raw.nsrc);
    // Counted from the end, the rows of the triangle have 1, 2, 3... baselines.
    const Index from_end = raw.nsrc - 1 - raw.source;
    const Index i =
        nstand - 1 - static_cast<Index>((std::sqrt(8 * static_cast<double>(from_end) + 1) - 1) / 2);
    lwa_sync.put(header, lwa_sync_word);
    lwa_type.put(header, own_type);
    lwa_frame_count.put(header, raw.tuning);
    chan0.put(header, raw.chan0);
    gain.put(header, raw.gain);
    time_tag.put(header, raw.sequence);
    length.put(header, raw.decimation);
    stand_i.put(header, i + 1);
    stand_j.put(header, raw.source - baseline(i, 0, nstand) + 1);
  }

  static Index require_stands(Index nbaseline) {
    const Index nstand = nbaseline < 1 ? 0 : stands_for(nbaseline);
    if (nstand == 0) fail("{} baselines are not those of any number of stands", nbaseline);
    return nstand;
  }

  struct Share {
    Index nsum, nserver, server;
  };

  // Older recordings leave all three bytes zero.
  static Share share_of(Bytes bytes) {
    if (lwa_frame_count(bytes) == 0) return {1, 1, 0};
    return {nsum.number(bytes), nserver.number(bytes), server.number(bytes) - 1};
  }

  // 0 if no array has that many.
  static Index stands_for(Index nbaseline) {
    const auto count = static_cast<Index>(std::sqrt(2.0 * static_cast<double>(nbaseline)));
    return count * (count + 1) / 2 == nbaseline ? count : 0;
  }

  static Index baseline(Index i, Index j, Index nstand) { return i * (2 * nstand - 1 - i) / 2 + j; }

  Channels channels_ = FilterBank(settings_, older_lwa_rate()).channels;
  mutable Index last_length_ = 0;
};

/// A source is a run of channels, and src0 is the first channel.
class Tbf final : public PacketFormat, TbfFields {
 public:
  explicit Tbf(FormatSettings settings)
      : PacketFormat(std::move(settings)), TbfFields(settings_.name == "tbx") {
    const Rational ticks = lwa_clock_hz / *bank_.clock.rate;
    if (ticks.denominator() != 1)
      fail("a sample rate of {} Hz does not divide 196 MHz", bank_.clock.rate->to_double());
    step_ = ticks.floor();
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (std::ssize(bytes) < header_nbyte) return Verdict::wrong_size;
    if (length_of(bytes) == 0) return Verdict::bad_header;
    if (std::ssize(bytes) != length_of(bytes)) return Verdict::wrong_size;
    if (!settings_.src0 && std::exchange(packet.memo, 0) < 0) follow_band(bytes);
    const Index above = chan0.number(bytes) - first_channel_.value_or(0);
    const Index nchan = channels_in(bytes);
    if (!first_channel_ || above < 0 || above % nchan != 0 || above / nchan >= nsrc())
      return settings_.src0 ? Verdict::unknown_source : Verdict::undetermined;
    packet.count = time_tag(bytes);
    packet.step = step_;
    packet.source = above / nchan;
    packet.setup = {static_cast<Word>(*first_channel_), static_cast<Word>(nchan)};
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  // The start of the band that takes in the most packets.
  void learn(std::span<const Bytes> run) override {
    if (settings_.src0) return;
    std::map<Index, Index> npacket;
    for (const Bytes bytes : run) ++npacket[chan0.number(bytes)];
    const Index nchan = channels_in(run.back());
    Index most = 0;
    for (auto start = npacket.begin(); start != npacket.end(); ++start) {
      Index count = 0;
      for (auto each = start; each != npacket.lower_bound(start->first + nchan * nsrc()); ++each) {
        if ((each->first - start->first) % nchan == 0) count += each->second;
      }
      if (count > most) first_channel_ = start->first;
      most = std::max(most, count);
    }
  }

  Layout describe(const Opening& opening) const override {
    const auto nchan = static_cast<Index>(opening.packet.setup[1]);
    const Index stands = std::ssize(opening.packet.payload) / (2 * nchan);
    return {{*dtype(),
             {lwa_clock(settings_).axis(opening.packet.count, step_),
              bank_.channels.axis(static_cast<Index>(opening.packet.setup[0]), nchan * nsrc()),
              {"station", stands},
              two_pols()}},
            {1, nchan, stands, 2}};
  }

  Index length_of(Bytes ahead) const override {
    if (std::ssize(ahead) < header_nbyte || !starts_lwa_packet(ahead) ||
        lwa_type(ahead) != own_type)
      return 0;
    const Index nbyte = 2 * channels_in(ahead) * (is_tbx ? stand_count.number(ahead) : tbf_nstand);
    return nbyte == 0 ? 0 : header_nbyte + nbyte;
  }

  std::optional<DType> dtype() const override { return "ci4"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time", "freq", "station", "pol"});
    const Shape shape = axes.header().shape();
    require_length(axes.header().axes[2],
                   is_tbx ? settings_.variant.value_or(shape[2]) : tbf_nstand);
    require_length(axes.header().axes[3], 2);
    const Index nchan = is_tbx ? packet_nchan(shape[1], 2 * shape[2]) : tbf_nchan;
    const Clock clock = lwa_clock(settings_);
    clock.require_ticks(input, 1, step_);
    return {axes,
            {1, nchan, shape[2], 2},
            header_nbyte,
            [=, this, first = clock.first_count(input),
             channel = bank_.channels.first_of(axes.header().axes[1])](const Slot& slot,
                                                                       std::byte* header) {
              write_header({.sequence = first + slot.set * step_,
                            .source = channel + slot.source * nchan,
                            .frame_count = static_cast<Word>(slot.set),
                            .nchan = nchan},
                           shape[2], header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, 2 * (is_tbx ? named_variant() * named_size() : tbf_nstand * tbf_nchan),
            [this](const RawFields& raw, std::byte* header) {
              write_header(raw, is_tbx ? named_variant() : raw.nsrc, header);
            }};
  }

 private:
  void write_header(const RawFields& raw, Index nstand, std::byte* header) const {
    lwa_sync.put(header, lwa_sync_word);
    lwa_type.put(header, own_type);
    lwa_frame_count.put(header, raw.frame_count & lwa_frame_count.largest());
    chan0.put(header, raw.source);
    stand_count.put(header, nstand);
    if (is_tbx) tbx_nchan.put(header, raw.nchan);
    time_tag.put(header, raw.sequence);
  }

  // Where a new band overlaps the old, the packets that still fit would keep the old one alive.
  void follow_band(Bytes bytes) {
    constexpr Index nset_of_silence = 16;
    const Index nchan = channels_in(bytes);
    const Index above = chan0.number(bytes) - first_channel_.value_or(0);
    if (!first_channel_ || above % nchan != 0) return;
    const Index source = above / nchan;
    if (source == 0) npast_top_ = 0;
    if (source == nsrc() - 1) npast_bottom_ = 0;
    if (source == nsrc() && ++npast_top_ == nset_of_silence)
      *first_channel_ += nchan;
    else if (source == -1 && ++npast_bottom_ == nset_of_silence)
      *first_channel_ -= nchan;
    else
      return;
    npast_top_ = npast_bottom_ = 0;
  }

  FilterBank bank_{settings_, is_tbx ? newer_lwa_rate() : older_lwa_rate()};
  Word step_ = 0;
  std::optional<Index> first_channel_ = settings_.src0;
  /// Packets from just past one edge of the band, since the last from the other edge.
  Index npast_top_ = 0;
  Index npast_bottom_ = 0;
};

}  // namespace

std::unique_ptr<PacketFormat> make_cor(FormatSettings settings) {
  return std::make_unique<Cor>(std::move(settings));
}

std::unique_ptr<PacketFormat> make_tbf(FormatSettings settings) {
  return std::make_unique<Tbf>(std::move(settings));
}

}  // namespace bifrost::detail::net
