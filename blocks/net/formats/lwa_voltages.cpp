// tbn, drx and drx8: runs of samples of one input.

#include <bifrost/blocks/net/formats/lwa.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/core/host/fail.hpp>
#include <map>

namespace bifrost::detail::net {
namespace {

constexpr Word tuning_limit = Word{1} << 31;

// The nearest word, which is within 23 mHz. 0 stands for no frequency.
Word tuning_word(const std::optional<Rational>& mhz) {
  if (!mhz) return 0;
  if (*mhz < 0 || *mhz >= tuning_mhz(tuning_limit))
    fail("the format reaches up to 98 MHz, but the stream is at {} MHz", mhz->to_double());
  return (*mhz / tuning_mhz(1)).round();
}

class Tbn final : public PacketFormat, TbnFields {
 public:
  explicit Tbn(FormatSettings settings) : PacketFormat(std::move(settings)) {
    if (!settings_.sample_rate) return;
    const Rational decimation = lwa_clock_hz / *settings_.sample_rate;
    if (decimation.denominator() != 1)
      fail("a sample rate of {} Hz does not divide 196 MHz", settings_.sample_rate->to_double());
    step_ = decimation.floor() * nsample;
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (bytes.size() != packet_nbyte) return Verdict::wrong_size;
    if (!starts_lwa_packet(bytes) || wide_band(bytes) != 0 || tuning(bytes) >= tuning_limit)
      return Verdict::bad_header;
    packet.source = input.number(bytes) - 1 - src0();
    if (step_ == 0) return Verdict::undetermined;
    packet.count = time_tag(bytes);
    packet.step = step_;
    // A rate that halves would otherwise look like the loss of every other packet.
    const Word lead = (packet.count / step_ - lwa_frame_count(bytes)) & lwa_frame_count.largest();
    packet.setup = {tuning(bytes), counts_frames_ ? lead : 0};
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  // The commonest step between the time tags of one input. Loss and strays are outvoted.
  void learn(std::span<const Bytes> run) override {
    std::map<std::pair<Word, Word>, Word> frame_counts;
    for (const Bytes bytes : run)
      frame_counts[{input(bytes), time_tag(bytes)}] = lwa_frame_count(bytes);
    std::map<std::pair<Word, bool>, Index> votes;
    for (auto one = frame_counts.begin(); one != frame_counts.end(); ++one) {
      const auto next = std::next(one);
      if (next == frame_counts.end() || next->first.first != one->first.first) continue;
      const Word ticks = next->first.second - one->first.second;
      const Word nframe = (next->second - one->second) & lwa_frame_count.largest();
      const bool counted = nframe > 0 && ticks % (nframe * nsample) == 0;
      if (ticks % nsample == 0) ++votes[{counted ? ticks / nframe : ticks, counted}];
    }
    const auto best =
        std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    if (best == votes.end() || settings_.sample_rate) return;
    std::tie(step_, counts_frames_) = best->first;
  }

  std::string lack() const override { return "they hold only one time tag: give the sample rate"; }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const Word decimation = opening.packet.step / nsample;
    Layout layout{
        {.dtype = *dtype(),
         .axes = {lwa_clock(settings_).axis(opening.packet.count, decimation), {"input", nsrc()}},
         .keys = {{"gain", gain(bytes)}}},
        {nsample, 1}};
    if (nsrc() % 2 == 0 && src0() % 2 == 0) {
      layout.header.axes[1] = {"station", nsrc() / 2};
      layout.header.axes.push_back(two_pols());
      layout.extent.push_back(1);
    }
    if (tuning(bytes) != 0)
      set_band(layout.header, tuning_mhz(tuning(bytes)), Rational(196) / decimation);
    return layout;
  }

  Index length_of(Bytes ahead) const override {
    return starts_lwa_packet(ahead) ? packet_nbyte : 0;
  }
  std::optional<DType> dtype() const override { return "ci8"; }

  Sending plan(const Header& stream) override {
    const Arrangement axes =
        arranged(stream, {"time", stream.has_axis("input") ? "input" : "station", "pol"});
    const Clock clock = lwa_clock(settings_);
    return {axes,
            {nsample, 1, 1},
            header_nbyte,
            [this, first = clock.first_count(stream), step = clock.ticks_in(stream) * nsample,
             word = tuning_word(centre_of(axes.header())),
             own_gain = key_or(stream, "gain", 0)](const Slot& slot, std::byte* header) {
              write_header({.sequence = first + slot.set * step,
                            .source = src0() + slot.source,
                            .frame_count = static_cast<Word>(slot.set),
                            .tuning = word,
                            .gain = own_gain},
                           header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, packet_nbyte - header_nbyte, write_header};
  }

 private:
  static void write_header(const RawFields& raw, std::byte* header) {
    lwa_sync.put(header, lwa_sync_word);
    lwa_frame_count.put(header, raw.frame_count & lwa_frame_count.largest());
    tuning.put(header, raw.tuning);
    input.put(header, raw.source + 1);
    gain.put(header, raw.gain);
    time_tag.put(header, raw.sequence);
  }

  Word step_ = 0;
  bool counts_frames_ = false;
};

class Drx final : public PacketFormat, DrxFields {
 public:
  using PacketFormat::PacketFormat;

  void check_for_reading() const override {
    if ((nsrc() != 2 && nsrc() != 4) || src0() % 2 != 0) {
      fail("{} needs an nsrc of 4 for both tunings or 2 for one, and an even src0", settings_.name);
    }
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    if (std::ssize(bytes) != packet_nbyte_) return Verdict::wrong_size;
    if (!starts_lwa_packet(bytes) || decimation(bytes) == 0 || tuning(bytes) >= tuning_limit ||
        (is_eight_bit(bytes) != 0) != eight_bit_) {
      return Verdict::bad_header;
    }
    packet.count = time_tag(bytes) - time_offset(bytes);
    packet.step = decimation(bytes) * nsample;
    packet.source = 2 * (band.number(bytes) - 1) + pol.number(bytes) - src0();
    packet.setup[0] = beam(bytes);
    packet.band = static_cast<int>(packet.source / 2);
    packet.tuning = tuning(bytes);
    packet.payload = bytes.subspan(header_nbyte);
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    const Bytes bytes = opening.members.front();
    const Rational width = Rational(196) / decimation(bytes);
    const Word lower = opening.tunings[0].value_or(0);
    const Word upper = opening.tunings[1].value_or(0);
    // Two tunings are no neighbouring channels, so their axis is not called freq.
    Axis bands{nsrc() == 2 ? "freq" : "tuning", nsrc() / 2};
    if (lower != 0 && (nsrc() == 2 || upper != 0)) {
      bands.scale = {tuning_mhz(lower),
                     nsrc() == 2 ? width : tuning_mhz(upper) - tuning_mhz(lower)};
      bands.unit = "MHz";
    }
    return {{.dtype = *dtype(),
             .axes = {lwa_clock(settings_).axis(opening.packet.count, decimation(bytes)), bands,
                      two_pols()},
             .keys = {{"beam", beam(bytes)}, {"bw", width.to_double()}, {"bw_units", "MHz"}}},
            {nsample, 1, 1},
            nullptr,
            2};
  }

  Index length_of(Bytes ahead) const override {
    return starts_lwa_packet(ahead) ? packet_nbyte_ : 0;
  }
  std::optional<DType> dtype() const override { return eight_bit_ ? "ci8" : "ci4"; }

  Sending plan(const Header& input) override {
    const Arrangement axes =
        arranged(input, {"time", input.has_axis("tuning") ? "tuning" : "freq", "pol"});
    const Axis& bands = axes.header().axes[1];
    if (bands.length > 2)
      fail("{} has one or two tunings, but the stream has {} channels", settings_.name,
           bands.length);
    require_length(axes.header().axes[2], 2);
    std::array<Word, 2> words{tuning_word(centre_of(input))};
    for (Index i = 0; bands.scale && i < bands.length; ++i)
      words.at(i) = tuning_word(bands.scale_in("MHz").at(i));
    const Clock clock = lwa_clock(settings_);
    return {axes,
            {nsample, 1, 1},
            header_nbyte,
            [=, this, first = clock.first_count(input), ticks = clock.ticks_in(input),
             own_beam = key_or(input, "beam", 1)](const Slot& slot, std::byte* header) {
              beam.put(header, own_beam);
              band.put(header, (src0() + slot.source) / 2 + 1);
              pol.put(header, slot.source % 2);
              write_header({.sequence = first + slot.set * ticks * nsample,
                            .tuning = words.at(slot.source / 2),
                            .decimation = static_cast<Index>(ticks)},
                           header);
            }};
  }

  RawSending plan_raw() const override {
    return {header_nbyte, packet_nbyte_ - header_nbyte,
            [this](const RawFields& raw, std::byte* header) { write_header(raw, header); }};
  }

 private:
  // The source is the whole ID, apart from the bit that tells the formats apart.
  void write_header(const RawFields& raw, std::byte* header) const {
    lwa_sync.put(header, lwa_sync_word);
    identity.put(header, raw.source & ~(Index{1} << is_eight_bit.shift));
    is_eight_bit.put(header, eight_bit_);
    decimation.put(header, raw.decimation);
    time_tag.put(header, raw.sequence);
    tuning.put(header, raw.tuning);
  }

  bool eight_bit_ = settings_.name == "drx8";
  Index packet_nbyte_ = header_nbyte + nsample * (eight_bit_ ? 2 : 1);
};

}  // namespace

std::unique_ptr<PacketFormat> make_tbn(FormatSettings settings) {
  return std::make_unique<Tbn>(std::move(settings));
}

std::unique_ptr<PacketFormat> make_drx(FormatSettings settings) {
  return std::make_unique<Drx>(std::move(settings));
}

}  // namespace bifrost::detail::net
