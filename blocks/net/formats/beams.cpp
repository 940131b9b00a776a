// ibeam, pbeam and vbeam: channelised beams.

#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/lwa.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {
namespace {

// Two polarisations of cf32, or four powers.
constexpr Index channel_nbyte = 16;

class Ibeam final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    const Fields& fields = fields_of(bytes);
    if (std::ssize(bytes) <= fields.nbyte || std::ssize(bytes) != length(fields, bytes))
      return Verdict::wrong_size;
    packet.source = fields.server.number(bytes) - 1 - src0();
    if (packet.source < 0 || packet.source >= nsrc()) return Verdict::unknown_source;
    const Index start = fields.chan0.number(bytes) - fields.nchan.number(bytes) * packet.source;
    const Index nbeam = fields.nbeam.number(bytes);
    if (start < 0 || nbeam != settings_.variant.value_or(nbeam)) return Verdict::bad_header;
    packet.count = fields.spectrum(bytes) - 1;
    packet.setup = {static_cast<Word>(start), fields.nbeam(bytes)};
    packet.payload = bytes.subspan(fields.nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const Fields& fields = fields_of(bytes);
    const Index nchan = fields.nchan.number(bytes);
    return {
        {.dtype = *dtype(),
         .axes = {bank_.clock.axis(opening.packet.count),
                  bank_.channels.axis(static_cast<Index>(opening.packet.setup[0]), nchan * nsrc()),
                  {"beam", fields.nbeam.number(bytes)},
                  two_pols()},
         .keys = {{"link", fields.link(bytes)}}},
        {1, nchan, fields.nbeam.number(bytes), 2}};
  }

  // Servers count from 1, so only the wide header can start with a zero.
  Index length_of(Bytes ahead) const override {
    if (std::ssize(ahead) < wide.nbyte) return 0;
    const Fields& fields = is_wide() || ahead[0] == std::byte{0} ? wide : narrow;
    return length(fields, ahead) > fields.nbyte ? length(fields, ahead) : 0;
  }

  std::optional<DType> dtype() const override { return "cf32"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time", "freq", "beam", "pol"});
    const Shape shape = axes.header().shape();
    require_length(axes.header().axes[2], settings_.variant.value_or(shape[2]));
    require_length(axes.header().axes[3], 2);
    bank_.clock.require_ticks(input, 1, 1);
    const Index nchan = packet_nchan(shape[1], channel_nbyte * shape[2]);
    const Fields fields = is_wide() ? wide : narrow;
    return {axes,
            {1, nchan, shape[2], 2},
            fields.nbyte,
            [=, this, first = bank_.clock.first_count(input), link = key_or(input, "link", 0),
             channel = bank_.channels.first_of(axes.header().axes[1])](const Slot& slot,
                                                                       std::byte* header) {
              fields.write({.sequence = first + slot.set + 1,
                            .source = src0() + slot.source,
                            .nsrc = shape[1] / nchan,
                            .nchan = nchan,
                            .chan0 = channel + slot.source * nchan,
                            .tuning = static_cast<Word>(link)},
                           shape[2], header);
            }};
  }

  RawSending plan_raw() const override {
    const Fields fields = is_wide() ? wide : narrow;
    const Index nbeam = named_variant();
    return {fields.nbyte, channel_nbyte * nbeam * named_size(),
            [=](const RawFields& raw, std::byte* header) { fields.write(raw, nbeam, header); }};
  }

 private:
  struct Fields {
    Field server, link, nchan, nbeam, nserver, chan0, spectrum;
    Index nbyte;

    constexpr explicit Fields(int width)
        : server{"server", 0, width},
          link{"link", width, width},
          nchan{"channel count", 2 * width, width},
          nbeam{"beam count", 3 * width, width},
          nserver{"server count", 4 * width, width},
          chan0{"first channel", 5 * width, 2},
          spectrum{"spectrum number", 5 * width + 2, 8},
          nbyte(5 * width + 10) {}

    void write(const RawFields& raw, Index beams, std::byte* header) const {
      server.put(header, raw.source + 1);
      link.put(header, raw.tuning);
      nchan.put(header, raw.nchan);
      nbeam.put(header, beams);
      nserver.put(header, raw.nsrc);
      chan0.put(header, raw.chan0);
      spectrum.put(header, raw.sequence);
    }
  };
  static inline const Fields narrow{1};
  static inline const Fields wide{2};

  static const Fields& fields_of(Bytes packet) {
    return std::ssize(packet) % channel_nbyte == wide.nbyte % channel_nbyte ? wide : narrow;
  }

  static Index length(const Fields& fields, Bytes bytes) {
    return fields.nbyte + channel_nbyte * fields.nchan.number(bytes) * fields.nbeam.number(bytes);
  }

  bool is_wide() const { return settings_.name == "ibeam-wide"; }

  FilterBank bank_{settings_, older_lwa_rate()};
};

class Pbeam final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (bytes.size() < header_nbyte) return Verdict::wrong_size;
    if (nchan(bytes) == 0 || nserver(bytes) == 0 || nsum(bytes) == 0) return Verdict::bad_header;
    if (std::ssize(bytes) != length_of(bytes)) return Verdict::wrong_size;
    const Index part = server.number(bytes) - 1;
    if (part < 0 || part >= nserver.number(bytes) || nsrc() % nserver.number(bytes) != 0)
      return Verdict::unknown_source;
    const Index start = chan0.number(bytes) - nchan.number(bytes) * part;
    if (start < 0) return Verdict::bad_header;
    packet.count = spectrum(bytes);
    packet.step = nsum(bytes);
    packet.source = (beam.number(bytes) - src0(1)) * nserver.number(bytes) + part;
    packet.setup = {static_cast<Word>(start), nserver(bytes)};
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const auto start = static_cast<Index>(opening.packet.setup[0]);
    return {{.dtype = *dtype(),
             .axes = {bank_.clock.axis(opening.packet.count, nsum(bytes)),
                      {"beam", nsrc() / nserver.number(bytes)},
                      bank_.channels.axis(start, nchan.number(bytes) * nserver.number(bytes)),
                      {.label = "pol", .length = 4, .names = {"XX", "YY", "Re XY", "Im XY"}}},
             .keys = {{"link", link(bytes)}, {"first_beam", src0(1)}}},
            {1, 1, nchan.number(bytes), 4}};
  }

  Index length_of(Bytes ahead) const override {
    if (ahead.size() < header_nbyte || nchan(ahead) == 0) return 0;
    return header_nbyte + channel_nbyte * nchan.number(ahead);
  }

  std::optional<DType> dtype() const override { return "f32"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time", "beam", "freq", "pol"});
    const Shape shape = axes.header().shape();
    require_length(axes.header().axes[3], 4);
    const Index channels = packet_nchan(shape[2], channel_nbyte, shape[1]);
    const Index servers = shape[2] / channels;
    return {axes,
            {1, 1, channels, 4},
            header_nbyte,
            [=, first = bank_.clock.first_count(input), step = bank_.clock.ticks_in(input),
             own_link = key_or(input, "link", 0), first_beam = src0(key_or(input, "first_beam", 1)),
             channel = bank_.channels.first_of(axes.header().axes[2])](const Slot& slot,
                                                                       std::byte* header) {
              write_header({.sequence = first + slot.set * step,
                            .source = slot.source,
                            .nsrc = servers,
                            .nchan = channels,
                            .chan0 = channel + slot.source % servers * channels,
                            .tuning = static_cast<Word>(own_link),
                            .decimation = static_cast<Index>(step)},
                           first_beam, header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, channel_nbyte * named_size(),
            [](const RawFields& raw, std::byte* header) { write_header(raw, 1, header); }};
  }

 private:
  static void write_header(const RawFields& raw, Index first_beam, std::byte* header) {
    if (raw.nsrc < 1) fail("pbeam needs the number of servers as nsrc, but that is {}", raw.nsrc);
    server.put(header, raw.source % raw.nsrc + 1);
    beam.put(header, raw.source / raw.nsrc + first_beam);
    link.put(header, raw.tuning);
    nchan.put(header, raw.nchan);
    nbeam.put(header, 1);
    nserver.put(header, raw.nsrc);
    nsum.put(header, raw.decimation);
    chan0.put(header, raw.chan0);
    spectrum.put(header, raw.sequence);
  }

  static constexpr Field server{"server", 0}, beam{"beam", 1}, link{"link", 2},
      nchan{"channel count", 3}, nbeam{"beam count", 4}, nserver{"server count", 5},
      nsum{"integration length", 6, 2}, chan0{"first channel", 8, 2},
      spectrum{"spectrum number", 10, 8};
  static constexpr Index header_nbyte = 18;

  FilterBank bank_{settings_, older_lwa_rate()};
};

/// Only its sync word and its count have a known meaning, so the band comes from the settings.
class Vbeam final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  void check_for_reading() const override {
    if (nsrc() != 1) fail("vbeam has one source, but nsrc is {}", nsrc());
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    const Index nbyte = std::ssize(bytes) - header_nbyte;
    if (nbyte <= 0 || nbyte != channel_nbyte * settings_.size.value_or(nbyte / channel_nbyte))
      return Verdict::wrong_size;
    if (sync(bytes) != sync_word) return Verdict::bad_header;
    packet.count = spectrum(bytes);
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Index nchan = std::ssize(opening.packet.payload) / channel_nbyte;
    const Axis freq = settings_.first_mhz ? bank_.channels.axis(0, nchan) : Axis{"freq", nchan};
    return {{*dtype(), {bank_.clock.axis(opening.packet.count), freq, two_pols()}}, {1, nchan, 2}};
  }

  Index length_of(Bytes ahead) const override {
    return length_to_next(ahead, sync, sync_word, header_nbyte, channel_nbyte, settings_.size,
                          last_length_);
  }

  std::optional<DType> dtype() const override { return "cf32"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time", "freq", "pol"});
    const Index nchan = axes.header().axes[1].length;
    require_length(axes.header().axes[1], settings_.size.value_or(nchan));
    require_length(axes.header().axes[2], 2);
    bank_.clock.require_ticks(input, 1, 1);
    return {axes,
            {1, nchan, 2},
            header_nbyte,
            [first = bank_.clock.first_count(input)](const Slot& slot, std::byte* header) {
              write_header({.sequence = first + slot.set}, header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, channel_nbyte * named_size(), write_header};
  }

 private:
  static void write_header(const RawFields& raw, std::byte* header) {
    sync.put(header, sync_word);
    spectrum.put(header, raw.sequence);
  }

  static constexpr Field sync{"sync word", 0, 8, std::endian::little},
      spectrum{"spectrum number", 16, 8};
  static constexpr Word sync_word = 0xAABBCCDD00000000;
  static constexpr Index header_nbyte = 52;

  FilterBank bank_{settings_, older_lwa_rate()};
  mutable Index last_length_ = 0;
};

}  // namespace

std::unique_ptr<PacketFormat> make_ibeam(FormatSettings settings) {
  return std::make_unique<Ibeam>(std::move(settings));
}

std::unique_ptr<PacketFormat> make_pbeam(FormatSettings settings) {
  return std::make_unique<Pbeam>(std::move(settings));
}

std::unique_ptr<PacketFormat> make_vbeam(FormatSettings settings) {
  return std::make_unique<Vbeam>(std::move(settings));
}

}  // namespace bifrost::detail::net
