// chips, snap2 and zcu102: channelised voltages from many inputs.

#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {
namespace {

class Chips final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (bytes.size() < header_nbyte) return Verdict::wrong_size;
    if (nchan(bytes) == 0) return Verdict::bad_header;
    if (std::ssize(bytes) != length_of(bytes)) return Verdict::wrong_size;
    packet.count = spectrum(bytes) - 1;
    packet.source = board.number(bytes) - 1 - src0();
    packet.setup[0] = chan0(bytes);
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    return {{.dtype = *dtype(),
             .axes = {bank_.clock.axis(opening.packet.count),
                      bank_.channels.axis(chan0.number(bytes), nchan.number(bytes)),
                      {"station", nstand * nsrc()},
                      two_pols()},
             .keys = {{"link", link(bytes)}}},
            {1, nchan.number(bytes), nstand, 2}};
  }

  Index length_of(Bytes ahead) const override {
    if (ahead.size() < header_nbyte || nchan(ahead) == 0) return 0;
    return header_nbyte + 2 * nstand * nchan.number(ahead);
  }

  std::optional<DType> dtype() const override { return "ci4"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time", "freq", "station", "pol"});
    const Shape shape = axes.header().shape();
    require_length(axes.header().axes[3], 2);
    bank_.clock.require_ticks(input, 1, 1);
    return {axes,
            {1, shape[1], nstand, 2},
            header_nbyte,
            [=, this, first = bank_.clock.first_count(input), own_link = key_or(input, "link", 0),
             channel = bank_.channels.first_of(axes.header().axes[1])](const Slot& slot,
                                                                       std::byte* header) {
              write_header({.sequence = first + slot.set + 1,
                            .source = src0() + slot.source,
                            .nsrc = shape[2] / nstand,
                            .nchan = shape[1],
                            .chan0 = channel,
                            .tuning = static_cast<Word>(own_link)},
                           header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, 2 * nstand * named_size(), write_header};
  }

 private:
  static void write_header(const RawFields& raw, std::byte* header) {
    board.put(header, raw.source + 1);
    link.put(header, raw.tuning);
    nchan.put(header, raw.nchan);
    nsubband.put(header, 1);
    nboard.put(header, raw.nsrc);
    chan0.put(header, raw.chan0);
    spectrum.put(header, raw.sequence);
  }

  static constexpr Field board{"board", 0}, link{"link", 1}, nchan{"channel count", 2},
      nsubband{"sub-band count", 3}, nboard{"board count", 5}, chan0{"first channel", 6, 2},
      spectrum{"spectrum number", 8, 8};
  static constexpr Index header_nbyte = 16;
  static constexpr Index nstand = 16;

  FilterBank bank_{settings_, older_lwa_rate()};
};

class Snap2 final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (bytes.size() < header_nbyte) return Verdict::wrong_size;
    const Index length = length_of(bytes);
    if (length == 0) return Verdict::bad_header;
    if (std::ssize(bytes) != length) return Verdict::wrong_size;
    const Index ngroup = ninput_all.number(bytes) / ninput.number(bytes);
    if (input0(bytes) % ninput(bytes) != 0 || input0(bytes) >= ninput_all(bytes) ||
        band_start(bytes) < 0) {
      return Verdict::bad_header;
    }
    if (ngroup * (nchan_all.number(bytes) / nchan.number(bytes)) != nsrc())
      return Verdict::unknown_source;
    packet.count = spectrum(bytes);
    packet.source = block.number(bytes) * ngroup + input0.number(bytes) / ninput.number(bytes);
    packet.setup = {sync_time(bytes), sizes(bytes), static_cast<Word>(band_start(bytes))};
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const Clock clock{sync_time(bytes), bank_.clock.rate};
    Layout layout{{.dtype = *dtype(),
                   .axes = {clock.axis(opening.packet.count),
                            bank_.channels.axis(band_start(bytes), nchan_all.number(bytes)),
                            {"input", ninput_all.number(bytes)}},
                   .keys = {{"sync_time", sync_time(bytes)}}},
                  {1, nchan.number(bytes), ninput.number(bytes)}};
    if (ninput(bytes) % 2 == 0) {
      layout.header.axes[2] = {"station", ninput_all.number(bytes) / 2};
      layout.header.axes.push_back(two_pols());
      layout.extent[2] /= 2;
      layout.extent.push_back(2);
    }
    return layout;
  }

  Index length_of(Bytes ahead) const override {
    const auto divides = [&](const Field& part, const Field& all) {
      return part(ahead) > 0 && all(ahead) > 0 && all(ahead) % part(ahead) == 0;
    };
    if (ahead.size() < header_nbyte || !divides(ninput, ninput_all) || !divides(nchan, nchan_all))
      return 0;
    return header_nbyte + nchan.number(ahead) * ninput.number(ahead);
  }

  std::optional<DType> dtype() const override { return "ci4"; }

  Sending plan(const Header& input) override {
    const Arrangement axes =
        arranged(input, {"time", "freq", input.has_axis("input") ? "input" : "station", "pol"});
    const Shape shape = axes.header().shape();
    const Index inputs = shape[2] * shape[3];
    const Index usual = settings_.name == "snap2" ? 64 : 32;
    const Index width = inputs % usual == 0 && usual % shape[3] == 0 ? usual : inputs;
    const Index channels = packet_nchan(shape[1], width, inputs / width);
    const Index start = times_of(input, settings_.name).offset.floor();
    const Index second =
        settings_.epoch ? settings_.epoch->floor() : key_or(input, "sync_time", start);
    const Clock clock{second, bank_.clock.rate};
    clock.require_ticks(input, 1, 1);
    return {axes,
            {1, channels, width / shape[3], shape[3]},
            header_nbyte,
            [=, first = clock.first_count(input),
             channel = bank_.channels.first_of(axes.header().axes[1])](const Slot& slot,
                                                                       std::byte* header) {
              const Index own_block = slot.source / (inputs / width);
              spectrum.put(header, first + slot.set);
              sync_time.put(header, second);
              ninput.put(header, width);
              ninput_all.put(header, inputs);
              nchan.put(header, channels);
              nchan_all.put(header, shape[1]);
              block.put(header, own_block);
              chan0.put(header, channel + own_block * channels);
              input0.put(header, slot.source % (inputs / width) * width);
            }};
  }

 private:
  static constexpr Field spectrum{"spectrum number", 0, 8}, sync_time{"sync time", 8, 4},
      ninput{"input count", 12, 2}, ninput_all{"total input count", 14, 2},
      nchan{"channel count", 16, 2}, nchan_all{"total channel count", 18, 2},
      sizes{"four counts", 12, 8}, block{"channel block", 20, 4}, chan0{"first channel", 24, 4},
      input0{"first input", 28, 4};
  static constexpr Index header_nbyte = 32;

  static Index band_start(Bytes bytes) {
    return chan0.number(bytes) - block.number(bytes) * nchan.number(bytes);
  }

  FilterBank bank_{settings_, newer_lwa_rate()};
};

}  // namespace

std::unique_ptr<PacketFormat> make_chips(FormatSettings settings) {
  return std::make_unique<Chips>(std::move(settings));
}

std::unique_ptr<PacketFormat> make_snap2(FormatSettings settings) {
  return std::make_unique<Snap2>(std::move(settings));
}

}  // namespace bifrost::detail::net
