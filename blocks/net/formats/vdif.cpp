#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/blocks/net/formats/vdif_fields.hpp>
#include <bifrost/blocks/net/formats/vdif_rate.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/leap_seconds.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <chrono>
#include <map>

namespace bifrost::detail::net {
namespace {

// From two's complement to offset binary, and into VDIF's order of bits.
template <int nbit>
void encode_signed(std::span<std::byte> samples) {
  if constexpr (nbit == 4) {
    for (std::byte& sample : samples) sample = (sample << 4 | sample >> 4) ^ std::byte{0x88};
  } else {
    for (std::size_t i = nbit / 8 - 1; i < samples.size(); i += nbit / 8)
      samples[i] ^= std::byte{0x80};
  }
}

Recode encoder_for(DType dtype) {
  const int nbit = dtype.component_nbit();
  if (dtype.is_unsigned() && nbit <= 32) return bit_swapper(dtype);
  if (dtype.is_floating() || (nbit != 4 && nbit != 8 && nbit != 16)) {
    fail("VDIF carries unsigned codes, or signed samples of 4, 8 or 16 bits, but the stream is {}",
         dtype.name());
  }
  return nbit == 4 ? encode_signed<4> : nbit == 8 ? encode_signed<8> : encode_signed<16>;
}

class Vdif final : public PacketFormat, VdifFields {
 public:
  using PacketFormat::PacketFormat;

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (std::ssize(bytes) < legacy_nbyte) return Verdict::wrong_size;
    if (invalid(bytes) != 0) return Verdict::flagged;
    if (std::ssize(bytes) != length_of(bytes)) return Verdict::wrong_size;
    packet.payload = bytes.subspan(header_nbyte(bytes));
    const Index nbit = 8 * std::ssize(packet.payload);
    if (!std::has_single_bit(last_bit(bytes) + 1) || nbit % sample_nbit(bytes) != 0)
      return Verdict::bad_header;
    packet.source = thread.number(bytes) - src0();

    const std::optional<Index> stated = stated_rate(bytes, nbit / sample_nbit(bytes));
    const Index rate = stated ? *stated : learnt_rate(bytes, std::exchange(packet.memo, 0) < 0);
    if (!stated && rate == 0) return Verdict::undetermined;
    if (frame.number(bytes) >= rate) return Verdict::bad_header;

    if (const std::pair now(half_year.number(bytes), second.number(bytes)); now != latest_) {
      latest_ = now;
      unix_offset_ = unix_second(now.first, now.second) - now.second;
    }
    packet.count = second(bytes) * rate + frame(bytes);
    packet.setup = {static_cast<Word>(unix_offset_), static_cast<Word>(rate),
                    log_nchan(bytes) << 8 | last_bit(bytes) << 1 | is_complex(bytes)};
    return Verdict::data;
  }

  void learn(std::span<const Bytes> run) override {
    std::map<Word, std::map<Word, std::vector<Index>>> modes;
    for (const Bytes bytes : run)
      modes[mode_of(bytes)][second(bytes)].push_back(frame.number(bytes));
    for (auto& [mode, frames] : modes) {
      FrameRate rate = rates_.contains(mode) ? rates_[mode] : FrameRate();
      rate.learn(std::move(frames), nsrc());
      if (rate.value() > 0) rates_[mode] = rate;
    }
  }

  std::string lack() const override {
    return "they state no rate, and no second ends among them: give the sample rate";
  }

  std::string objection(Bytes bytes) const override {
    if (length_of(bytes) != std::ssize(bytes) || !settings_.sample_rate) return "";
    return fmt::format("frame {} of a second may not fit a sample rate of {} Hz", frame(bytes),
                       given_rate_);
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const Index nsample = 8 * std::ssize(opening.packet.payload) / sample_nbit(bytes);
    const Clock clock{static_cast<Index>(opening.packet.setup[0]), opening.packet.setup[1]};
    const Rational sample_rate = *clock.rate * nsample;
    Axis freq{"freq", Index{1} << log_nchan(bytes)};
    if (settings_.first_mhz) {
      freq.scale = {*settings_.first_mhz,
                    sample_rate / (is_complex(bytes) != 0 ? 1'000'000 : 2'000'000)};
      freq.unit = "MHz";
    }
    const DType dtype(DType::Kind::unsigned_integer, static_cast<int>(last_bit(bytes)) + 1,
                      is_complex(bytes) != 0);
    return {{.dtype = dtype,
             .axes = {clock.axis(opening.packet.count),
                      {"thread", nsrc()},
                      {"fine_time", nsample, Scale{0, 1 / sample_rate}, "s"},
                      freq},
             .keys = {{"encoding", "offset_binary"},
                      {code_nbit_key, last_bit(bytes) + 1},
                      {"station_id", station(bytes)}}},
            {1, 1, nsample, freq.length},
            bit_swapper(dtype)};
  }

  Index length_of(Bytes ahead) const override {
    if (std::ssize(ahead) < legacy_nbyte) return 0;
    const Index nbyte = 8 * length.number(ahead);
    return nbyte > header_nbyte(ahead) && nbyte == settings_.size.value_or(nbyte) ? nbyte : 0;
  }

  Sending plan(const Header& input) override {
    const bool is_framed = input.has_axis("fine_time");
    const Arrangement axes =
        arranged(input, {"time", input.has_axis("pol") ? "pol" : "thread", "fine_time", "freq"});
    const Shape shape = axes.header().shape(1);
    const auto nchan = static_cast<Word>(shape[3]);
    if (!std::has_single_bit(nchan))
      fail("VDIF needs a power of two of channels, but the stream has {}", nchan);
    const Scale times = times_of(input, "VDIF");
    const Index step_nbit = shape[2] * shape[3] * input.dtype.element_nbit();
    const Index nframe = frames_per_packet(times, step_nbit, is_framed);
    const Maker headers({.start = times.offset,
                         .frame_rate = (1 / (times.step * nframe)).floor(),
                         .sample_rate = shape[2] / times.step,
                         .nchan = shape[3],
                         .nbit = input.dtype.component_nbit(),
                         .is_complex = input.dtype.is_complex(),
                         .station = key_or(input, "station_id", 0)});
    return {axes,
            {nframe, 1, shape[2], shape[3]},
            full_nbyte,
            [headers, this](const Slot& slot, std::byte* header) {
              headers.put(header, slot.set, src0() + slot.source, std::ssize(slot.bytes));
            },
            encoder_for(input.dtype)};
  }

 private:
  static Index sample_nbit(Bytes bytes) {
    return (last_bit.number(bytes) + 1) << (log_nchan(bytes) + is_complex(bytes));
  }

  // In frames a second. 0 if that is not whole.
  std::optional<Index> stated_rate(Bytes bytes, Index nsample) const {
    const auto sample_rate = settings_.sample_rate ? given_rate_ : stated_sample_rate(bytes);
    if (!sample_rate) return std::nullopt;
    return *sample_rate % nsample == 0 ? *sample_rate / nsample : 0;
  }

  Index learnt_rate(Bytes bytes, bool is_new) {
    const auto rate = rates_.find(mode_of(bytes));
    if (rate == rates_.end()) return 0;
    if (is_new) rate->second.check(second(bytes), frame.number(bytes));
    return rate->second.value();
  }

  // A second must hold whole packets, of which the stream's first is one.
  Index frames_per_packet(const Scale& times, Index frame_nbit, bool is_framed) const {
    const Index most_nbit =
        8 * (settings_.size ? *settings_.size - full_nbyte : usual_payload_nbyte);
    const Rational into_second = times.offset - times.offset.floor();
    for (Index count = is_framed ? 1 : std::max<Index>(1, most_nbit / frame_nbit); count > 0;
         --count) {
      const Rational duration = times.step * count;
      if (count * frame_nbit % 64 == 0 && (1 / duration).denominator() == 1 &&
          (into_second / duration).denominator() == 1 &&
          (!settings_.size || count * frame_nbit == most_nbit)) {
        return count;
      }
    }
    fail(
        "VDIF needs frames of a multiple of 8 bytes that divide a second, but {} frames a second "
        "of {} bits from {} give none",
        (1 / times.step).to_double(), frame_nbit, format_utc(times.offset));
  }

  Index given_rate_ = settings_.sample_rate.value_or(0).round();
  std::map<Word, FrameRate> rates_;
  std::pair<Index, Index> latest_{-1, -1};
  Index unix_offset_ = 0;
};

}  // namespace

std::unique_ptr<PacketFormat> make_vdif(FormatSettings settings) {
  return std::make_unique<Vdif>(std::move(settings));
}

}  // namespace bifrost::detail::net
