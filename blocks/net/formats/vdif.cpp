#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/blocks/net/formats/vdif_rate.hpp>
#include <bifrost/core/header/leap_seconds.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <chrono>
#include <map>

namespace bifrost::detail::net {
namespace {

constexpr Field word(int number) { return {"word", 4 * number, 4, std::endian::little}; }

constexpr Field second = word(0).bits("second", 0, 30), legacy = word(0).bits("legacy flag", 30, 1),
                invalid = word(0).bits("invalid flag", 31, 1),
                frame = word(1).bits("frame number", 0, 24),
                half_year = word(1).bits("epoch", 24, 6),
                length = word(2).bits("frame length", 0, 24),
                log_nchan = word(2).bits("channel count", 24, 5),
                version = word(2).bits("version", 29, 3), station = word(3).bits("station", 0, 16),
                thread = word(3).bits("thread", 16, 10),
                last_bit = word(3).bits("sample width", 26, 5),
                is_complex = word(3).bits("complex flag", 31, 1),
                width = word(4).bits("bandwidth", 0, 23), in_mhz = word(4).bits("unit", 23, 1),
                edv = word(4).bits("extended data version", 24, 8), sync = word(5);
constexpr Word sync_word = 0xACABFEED;
constexpr Index legacy_nbyte = 16;
constexpr Index full_nbyte = 32;
constexpr Index usual_vdif_nbyte = 8192;

Index header_nbyte(Bytes bytes) { return legacy(bytes) != 0 ? legacy_nbyte : full_nbyte; }

Index epoch_start(Index half_years) {
  using namespace std::chrono;
  const sys_days day{year{static_cast<int>(2000 + half_years / 2)} / (half_years % 2 == 0 ? 1 : 7) /
                     1};
  return sys_seconds{day}.time_since_epoch().count();
}

// The seconds of a header count leap seconds, which Unix time does not.
Index unix_second(Index half_years, Index seconds) {
  const Index start = epoch_start(half_years);
  const auto leaps = [&](Index until) {
    return leap_seconds_until(until) - leap_seconds_until(start);
  };
  return start + seconds - leaps(start + seconds - leaps(start + seconds));
}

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

class Vdif final : public PacketFormat {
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
             .keys = {{"encoding", "offset_binary"}, {"station_id", station(bytes)}}},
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
    const Index rate = (1 / (times.step * nframe)).floor();

    const Index start = times.offset.floor();
    if (start < epoch_start(0))
      fail("VDIF counts from 2000, but the stream starts at {}", format_utc(start));
    Index epoch = 0;
    while (epoch < static_cast<Index>(half_year.largest()) && epoch_start(epoch + 1) <= start)
      ++epoch;
    const Index seconds = start - epoch_start(epoch) + leap_seconds_until(start) -
                          leap_seconds_until(epoch_start(epoch));
    const Index first = seconds * rate + ((times.offset - start) * rate).round();
    const Rational khz = Rational(shape[2]) / times.step / (input.dtype.is_complex() ? 1000 : 2000);
    return {axes,
            {nframe, 1, shape[2], shape[3]},
            full_nbyte,
            [=, this, dtype = input.dtype, site = key_or(input, "station_id", 0)](
                const Slot& slot, std::byte* header) {
              second.put(header, (first + slot.set) / rate);
              frame.put(header, (first + slot.set) % rate);
              half_year.put(header, epoch);
              length.put(header, (full_nbyte + slot.bytes.size()) / 8);
              log_nchan.put(header, std::countr_zero(nchan));
              version.put(header, 1);
              station.put(header, site);
              thread.put(header, src0() + slot.source);
              last_bit.put(header, dtype.component_nbit() - 1);
              is_complex.put(header, dtype.is_complex());
              if (khz.denominator() != 1 || khz.numerator() > width.largest()) return;
              edv.put(header, 1);
              width.put(header, static_cast<Word>(khz.numerator()));
              sync.put(header, sync_word);
            },
            encoder_for(input.dtype)};
  }

 private:
  // Frames of another size or shape have a rate of their own.
  static Word mode_of(Bytes bytes) {
    return (length(bytes) << 5 | log_nchan(bytes)) << 6 | last_bit(bytes) << 1 | is_complex(bytes);
  }

  static Index sample_nbit(Bytes bytes) {
    return (last_bit.number(bytes) + 1) << (log_nchan(bytes) + is_complex(bytes));
  }

  // In frames a second. 0 if that is not whole.
  std::optional<Index> stated_rate(Bytes bytes, Index nsample) const {
    Index sample_rate = given_rate_;
    const bool has_width =
        legacy(bytes) == 0 && (edv(bytes) == 1 || edv(bytes) == 3 || edv(bytes) == 4);
    if (!settings_.sample_rate) {
      if (!has_width || width(bytes) == 0) return std::nullopt;
      sample_rate = width.number(bytes) * (in_mhz(bytes) != 0 ? 1'000'000 : 1000) *
                    (is_complex(bytes) != 0 ? 1 : 2);
    }
    return sample_rate % nsample == 0 ? sample_rate / nsample : 0;
  }

  Index learnt_rate(Bytes bytes, bool is_new) {
    const auto rate = rates_.find(mode_of(bytes));
    if (rate == rates_.end()) return 0;
    if (is_new) rate->second.check(second(bytes), frame.number(bytes));
    return rate->second.value();
  }

  // A second must hold whole packets, of which the stream's first is one.
  Index frames_per_packet(const Scale& times, Index frame_nbit, bool is_framed) const {
    const Index most_nbit = 8 * (settings_.size ? *settings_.size - full_nbyte : usual_vdif_nbyte);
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
