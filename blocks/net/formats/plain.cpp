// generic and simple: samples with no header, or with only a number.

#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {
namespace {

class Generic final : public PacketFormat {
 public:
  explicit Generic(FormatSettings settings) : PacketFormat(std::move(settings)) {
    if (!settings_.size) fail("generic needs the bytes in a packet, as in generic_8192");
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (std::ssize(bytes) != *settings_.size) return Verdict::wrong_size;
    if (packet.memo < 0) packet.memo = npacket_++;
    packet.source = packet.memo % nsrc();
    packet.count = packet.memo / nsrc();
    packet.payload = bytes;
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Clock clock{settings_.epoch.value_or(0), settings_.sample_rate};
    return {
        {"u8", {clock.axis(opening.packet.count), {"source", nsrc()}, {"byte", *settings_.size}}},
        {1, 1, *settings_.size}};
  }

  Index length_of(Bytes /*ahead*/) const override { return *settings_.size; }
  std::optional<DType> dtype() const override { return "u8"; }

  Sending plan(const Header& input) override {
    const bool is_cut = input.has_axis("byte");
    const Arrangement axes = arranged(input, {"time", "source", "byte"});
    if (is_cut) require_length(axes.header().axes[2], *settings_.size);
    return {axes, is_cut ? Shape{1, 1, *settings_.size} : Shape{*settings_.size, 1, 1}, 0,
            [](const Slot&, std::byte*) {}};
  }

  RawSending plan_raw() const override {
    return {0, *settings_.size, [](const RawFields&, std::byte*) {}};
  }

 private:
  Index npacket_ = 0;
};

class Simple final : public PacketFormat {
 public:
  using PacketFormat::PacketFormat;

  void check_for_reading() const override {
    if (nsrc() != 1) fail("simple has one source, but nsrc is {}", nsrc());
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (bytes.size() != packet_nbyte) return Verdict::wrong_size;
    packet.count = number(bytes);
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    Header header{*dtype(), {clock().axis(opening.packet.count, Rational(1, nsample))}};
    if (settings_.first_mhz)
      set_band(header, *settings_.first_mhz, settings_.sample_rate.value_or(0) / 1'000'000);
    return {header, {nsample}};
  }

  Index length_of(Bytes /*ahead*/) const override { return packet_nbyte; }
  std::optional<DType> dtype() const override { return "ci16"; }

  Sending plan(const Header& input) override {
    const Arrangement axes = arranged(input, {"time"});
    Word first = input.time_tag.value_or(0);
    if (settings_.sample_rate) {
      clock().require_ticks(input, nsample, 1);
      first = clock().first_count(input);
    } else if (axes.header().axes[0].scale) {
      first = 0;
    }
    return {axes, {nsample}, header_nbyte, [first](const Slot& slot, std::byte* header) {
              number.put(header, first + slot.set);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, packet_nbyte - header_nbyte,
            [](const RawFields& raw, std::byte* header) { number.put(header, raw.sequence); }};
  }

 private:
  static constexpr Field number{"sequence number", 0, 8};
  static constexpr Index header_nbyte = 8;
  static constexpr Index nsample = 2048;
  static constexpr Index packet_nbyte = header_nbyte + 4 * nsample;

  Clock clock() const {
    Clock result{settings_.epoch.value_or(0)};
    if (settings_.sample_rate) result.rate = *settings_.sample_rate / nsample;
    return result;
  }
};

}  // namespace

std::unique_ptr<PacketFormat> make_generic(FormatSettings settings) {
  return std::make_unique<Generic>(std::move(settings));
}

std::unique_ptr<PacketFormat> make_simple(FormatSettings settings) {
  return std::make_unique<Simple>(std::move(settings));
}

}  // namespace bifrost::detail::net
