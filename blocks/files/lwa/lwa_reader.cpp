#include <bifrost/blocks/files/framed/framed_recording.hpp>
#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/core/host/fail.hpp>
#include <set>
#include <unordered_map>

// Recordings of the Long Wavelength Array: its frames, end to end.

namespace bifrost::detail {
namespace lwa {
namespace {

using framed::Framing;
using framed::Mark;
using namespace net;

constexpr Index longest_header_nbyte = 32;

/// The start of a file, from its first frame on.
class Start {
 public:
  explicit Start(const InputFile& file) : text_(file.read_text(0, 3 * largest_packet_nbyte)) {
    const auto place = std::min<std::size_t>(text_.find(sync_), text_.size());
    // Away from the start, it takes a second sync word to rule out chance.
    const bool is_found =
        place == 0 || (place < largest_packet_nbyte && text_.find(sync_, place + 1) != text_.npos);
    text_.erase(0, is_found ? place : text_.size());
  }

  bool is_found() const { return std::ssize(text_) >= longest_header_nbyte; }
  Bytes header() const { return bytes_of(text_).first(longest_header_nbyte); }
  /// For frames that do not state their size: up to the next sync word that is in step.
  Index frame_nbyte(Index unit) const {
    std::size_t place = 0;
    do place = text_.find(sync_, place + 1);
    while (place != text_.npos && place % unit != 0);
    return static_cast<Index>(std::min(place, text_.size()));
  }

 private:
  static constexpr std::string_view sync_ = "\xDE\xC0\xDE\x5C";
  std::string text_;
};

// Leaves room to subtract one from another, and is still centuries away.
bool is_time(Word ticks) { return ticks < Word{1} << 61; }

template <class Part>
std::vector<Index> distinct(const std::map<Index, Word>& modes, const Part& part) {
  std::set<Index> values;
  for (const auto& [source, mode] : modes) values.insert(part(source));
  return {values.begin(), values.end()};
}

/// All runs of `nchan` channels from the lowest to the highest of those.
std::vector<Index> filled_band(const std::vector<Index>& firsts, Index nchan) {
  constexpr Index most_channels = 1 << 16;
  if (firsts.back() - firsts.front() > most_channels ||
      std::ranges::any_of(firsts,
                          [&](Index first) { return (first - firsts.front()) % nchan != 0; })) {
    fail(
        "its frames of {} channels, from channel {} to {}, do not lie on one grid: choose a band "
        "with `bifrost capture --packets`",
        nchan, firsts.front(), firsts.back());
  }
  std::vector<Index> all;
  for (Index first = firsts.front(); first <= firsts.back(); first += nchan) all.push_back(first);
  return all;
}

class LwaRecording : public framed::FramedRecording {
 protected:
  using FramedRecording::FramedRecording;

  void finish(std::vector<Index> sources, Index step_ticks) {
    stored_nbit_ = header_.dtype.component_nbit();
    header_.keys["telescope"] = "LWA";
    lay_out(std::move(sources), step_ticks, lwa_clock_hz);
  }
  Rational unix_time(Index ticks) const final { return {ticks, lwa_clock_hz}; }

  static Axis samples(Index count, Index decimation) {
    return {"fine_time", count, Scale{0, Rational(decimation, lwa_clock_hz)}, "s"};
  }
};

class Drx final : public LwaRecording, DrxFields {
 public:
  Drx(InputFile file, Bytes first, const ReadOptions& options)
      : LwaRecording("lwa-drx", std::move(file), framing(is_eight_bit(first)), options) {
    const std::map<Index, Word> modes = survey();
    const Word mode = modes.begin()->second;
    std::map<Index, Word> words;
    for (const auto& [source, own] : modes) {
      if (source / 4 != modes.begin()->first / 4)
        fail("it holds several beams: separate them with `bifrost capture --packets`");
      if (own >> 32 != mode >> 32 ||
          words.try_emplace(source / 2, own & 0xFFFFFFFF).first->second != (own & 0xFFFFFFFF))
        fail(
            "its tunings differ in sample rate, or its polarisations in frequency, which is not "
            "read");
    }
    const auto ticks = static_cast<Index>(mode >> 32);
    Axis bands{"tuning", std::ssize(words)};
    const Word lower = words.begin()->second;
    const Word upper = words.rbegin()->second;
    if (lower != 0 && upper != 0) {
      bands.scale = {tuning_mhz(lower), tuning_mhz(upper) - tuning_mhz(lower)};
      bands.unit = "MHz";
    }
    header_.dtype = is_eight_bit(first) != 0 ? "ci8" : "ci4";
    header_.axes = {{"time"}, bands, two_pols(), samples(nsample, ticks)};
    header_.keys = {{"beam", modes.begin()->first / 4},
                    {"bw", Rational(196, ticks).to_double()},
                    {"bw_units", "MHz"}};
    std::vector<Index> sources;
    for (const auto& [own_band, word] : words)
      sources.insert(sources.end(), {2 * own_band, 2 * own_band + 1});
    finish(std::move(sources), ticks * nsample);
  }

 private:
  static Framing framing(Word eight_bit) {
    return {header_nbyte, header_nbyte + (nsample << eight_bit), [=](Bytes bytes, Mark& mark) {
              if (!starts_lwa_packet(bytes) || is_eight_bit(bytes) != eight_bit ||
                  decimation(bytes) == 0 || band(bytes) - 1 > 1 || !is_time(time_tag(bytes)))
                return false;
              mark = {time_tag.number(bytes) - time_offset.number(bytes),
                      4 * beam.number(bytes) + 2 * (band.number(bytes) - 1) + pol.number(bytes),
                      decimation(bytes) << 32 | tuning(bytes)};
              return true;
            }};
  }
};

class Tbn final : public LwaRecording, TbnFields {
 public:
  Tbn(InputFile file, Bytes first, const ReadOptions& options)
      : LwaRecording("lwa-tbn", std::move(file), {header_nbyte, packet_nbyte, read_mark}, options) {
    const std::map<Index, Word> modes = survey();
    const Word word = modes.begin()->second;
    if (std::ranges::any_of(modes, [&](const auto& entry) { return entry.second != word; }))
      fail("its inputs have different tunings, which is not read");
    const std::vector<Index> stands =
        distinct(modes, [](Index source) { return (source + 1) / 2; });
    const Index ticks = find_decimation(options);
    header_.dtype = "ci8";
    header_.axes = {{"time"}, {"station", std::ssize(stands)}, two_pols(), samples(nsample, ticks)};
    header_.keys = {{"gain", gain(first)},
                    {"stand_ids", Value::List(stands.begin(), stands.end())}};
    if (word != 0) set_band(header_, tuning_mhz(word), Rational(196, ticks));
    std::vector<Index> sources;
    for (const Index stand : stands) sources.insert(sources.end(), {2 * stand - 1, 2 * stand});
    finish(std::move(sources), ticks * nsample);
  }

 private:
  static bool read_mark(Bytes bytes, Mark& mark) {
    if (!starts_lwa_packet(bytes) || lwa_type(bytes) != 0 || wide_band(bytes) != 0 ||
        input(bytes) == 0 || !is_time(time_tag(bytes)))
      return false;
    mark = {time_tag.number(bytes), input.number(bytes), tuning(bytes)};
    return true;
  }

  // From the commonest step between the time tags of one input.
  Index find_decimation(const ReadOptions& options) const {
    constexpr Index slowest = lwa_clock_hz / 1000;
    std::unordered_map<Index, Index> latest;
    std::map<Index, Index> votes;
    for (const Mark& mark : head_) {
      const Index step =
          mark.ticks -
          std::exchange(latest.try_emplace(mark.source, mark.ticks).first->second, mark.ticks);
      if (step > 0 && step % nsample == 0 && step / nsample <= slowest) ++votes[step / nsample];
    }
    if (!votes.empty())
      return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })
          ->first;
    if (!options.sample_rate)
      fail("it has only one time tag, which shows no rate: give the sample rate (--sample-rate)");
    const Rational ticks = lwa_clock_hz / Rational(*options.sample_rate);
    if (ticks.denominator() != 1 || ticks > slowest)
      fail("TBN has no sample rate of {} Hz", *options.sample_rate);
    return ticks.floor();
  }
};

class Tbf final : public LwaRecording {
 public:
  Tbf(InputFile file, Bytes first, const TbfFields& fields, const ReadOptions& options)
      : LwaRecording(fields.is_tbx ? "lwa-tbx" : "lwa-tbf", std::move(file), framing(fields, first),
                     options) {
    const Index nchan = fields.channels_in(first);
    std::vector<Index> firsts = filled_band(distinct(survey(), std::identity()), nchan);
    const Rational rate = fields.is_tbx ? newer_lwa_rate() : older_lwa_rate();
    header_.dtype = "ci4";
    header_.axes = {{"time"},
                    Channels{0, rate / 1'000'000}.axis(firsts.front(), nchan * std::ssize(firsts)),
                    {"station", stands_in(fields, first)},
                    two_pols()};
    finish(std::move(firsts), (lwa_clock_hz / rate).floor());
  }

 private:
  // Older recordings leave the count zero.
  static Index stands_in(const TbfFields& fields, Bytes bytes) {
    return fields.stand_count(bytes) == 0 ? TbfFields::tbf_nstand
                                          : fields.stand_count.number(bytes);
  }

  static Framing framing(const TbfFields& fields, Bytes first) {
    const Index nchan = fields.channels_in(first);
    const Index nstand = stands_in(fields, first);
    if (nchan == 0) fail("its first frame has no channels");
    return {fields.header_nbyte, fields.header_nbyte + 2 * nchan * nstand,
            [=](Bytes bytes, Mark& mark) {
              if (!starts_lwa_packet(bytes) || lwa_type(bytes) != fields.own_type ||
                  fields.channels_in(bytes) != nchan || stands_in(fields, bytes) != nstand ||
                  !is_time(fields.time_tag(bytes)))
                return false;
              mark = {fields.time_tag.number(bytes), fields.chan0.number(bytes)};
              return true;
            }};
  }
};

class Cor final : public LwaRecording, CorFields {
 public:
  Cor(InputFile file, const Start& start, const ReadOptions& options)
      : LwaRecording("lwa-cor", std::move(file),
                     {header_nbyte, start.frame_nbyte(channel_nbyte), read_mark}, options) {
    const Index nchan = (scanner_.framing().frame_nbyte - header_nbyte) / channel_nbyte;
    if (nchan == 0 || scanner_.framing().frame_nbyte % channel_nbyte != 0)
      fail("it has no whole frame");
    const std::map<Index, Word> modes = survey();
    const Word mode = modes.begin()->second;
    const Index summed = std::max<Index>(1, static_cast<Index>(mode & 0xFF));
    const std::vector<Index> firsts =
        filled_band(distinct(modes, [](Index source) { return source & 0xFFFF; }), nchan * summed);
    std::set<Index> stands;
    for (const auto& [source, own] : modes) {
      if (own != mode) fail("its baselines differ in integration time or channel width");
      stands.insert({source >> 32, source >> 16 & 0xFFFF});
    }
    const Index nbaseline = std::ssize(stands) * (std::ssize(stands) + 1) / 2;
    if (nbaseline * std::ssize(firsts) >
        std::max(Index{1} << 28, 4 * scanner_.size()) / scanner_.framing().frame_nbyte)
      fail("it has too few of the frames for its {} stands and {} channels", stands.size(),
           nchan * std::ssize(firsts));

    std::vector<Index> sources;
    for (auto i = stands.begin(); i != stands.end(); ++i) {
      for (auto j = i; j != stands.end(); ++j) {
        for (const Index first : firsts) sources.push_back(*i << 32 | *j << 16 | first);
      }
    }
    header_.dtype = "cf32";
    header_.axes = {{"time"},
                    {"baseline", nbaseline},
                    Channels{0, older_lwa_rate() / 1'000'000}.axis(
                        firsts.front(), nchan * std::ssize(firsts), summed),
                    two_pols("pol_i"),
                    two_pols("pol_j")};
    header_.keys = {{"gain", gain(start.header())},
                    {"nstation", stands.size()},
                    {"stand_ids", Value::List(stands.begin(), stands.end())}};
    finish(std::move(sources), static_cast<Index>(mode >> 8));
  }

 private:
  static bool read_mark(Bytes bytes, Mark& mark) {
    if (!starts_lwa_packet(bytes) || lwa_type(bytes) != own_type || length(bytes) == 0 ||
        stand_i(bytes) > stand_j(bytes) || !is_time(time_tag(bytes)))
      return false;
    mark = {time_tag.number(bytes),
            stand_i.number(bytes) << 32 | stand_j.number(bytes) << 16 | chan0.number(bytes),
            ticks_in(bytes) << 8 | nsum(bytes)};
    return true;
  }
};

bool matches(const InputFile& file) { return Start(file).is_found(); }

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  const Start start(file);
  const Bytes first = start.header();
  const Word type = lwa_type(first);
  if (type == 0 && TbnFields::wide_band(first) != 0) fail("it is the LWA's TBW, which is not read");
  if (type == 0) return std::make_unique<Tbn>(std::move(file), first, options);
  // The ID of a DRX frame of beam 0 can be the type of TBX.
  const bool is_drx_size = start.frame_nbyte(1) == DrxFields::header_nbyte + DrxFields::nsample;
  if (type == TbfFields::tbf_type || (type == TbfFields::tbx_type && !is_drx_size))
    return std::make_unique<Tbf>(std::move(file), first, TbfFields(type == TbfFields::tbx_type),
                                 options);
  if (type == CorFields::own_type) return std::make_unique<Cor>(std::move(file), start, options);
  if (DrxFields::band(first) - 1 <= 1)
    return std::make_unique<Drx>(std::move(file), first, options);
  fail("its frames are the LWA's, but of type {}: only DRX, TBN, TBF, TBX and COR are read", type);
}

}  // namespace
}  // namespace lwa

const FileFormat& lwa_format() {
  static const FileFormat format{"lwa", "LWA frames", {}, lwa::matches, lwa::open, nullptr, true};
  return format;
}

}  // namespace bifrost::detail
