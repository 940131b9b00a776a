#include <bifrost/blocks/files/framed/framed_recording.hpp>
#include <bifrost/blocks/files/vdif/levels.hpp>
#include <bifrost/blocks/files/vdif/vdif_writer.hpp>
#include <bifrost/blocks/net/formats/vdif_fields.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/leap_seconds.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <set>

namespace bifrost::detail {
namespace vdif {
namespace {

using framed::Mark;
using net::Bytes;
using net::Word;
using Fields = net::VdifFields;

// With so many to a second, ticks tell the second and the frame while the rate is unknown.
constexpr Index unknown_frame_rate = Index{1} << 24;
// The samples of EDV 4 are several streams, and a mask says which of them are valid.
constexpr Word multiplexed_edv = 4;
constexpr Word mark5b_edv = 0xAB;

Index frame_nbyte(Bytes header) { return 8 * Fields::length.number(header); }

bool is_plausible(Bytes header) {
  const Index nbit = 8 * (frame_nbyte(header) - Fields::header_nbyte(header));
  return Fields::version(header) <= 3 &&
         nbit >= (Fields::last_bit.number(header) + 1)
                     << (Fields::log_nchan(header) + Fields::is_complex(header));
}

bool is_alike(Bytes one, Bytes other) {
  return Fields::mode_of(one) == Fields::mode_of(other) &&
         Fields::legacy(one) == Fields::legacy(other) &&
         Fields::version(one) == Fields::version(other);
}

// VDIF has no signature, so a header counts only if its length leads to another.
std::optional<Index> find_first_frame(const InputFile& file) {
  constexpr Index searched_nbyte = 64 << 10;
  const std::string start = file.read_text(0, searched_nbyte);
  const bool is_named = lower_case(file.path().extension().string()) == ".vdif";
  for (Index place = 0; place + Fields::full_nbyte <= std::ssize(start); ++place) {
    const Bytes first = net::bytes_of(start).subspan(place);
    if (!is_plausible(first) || place + frame_nbyte(first) > file.size()) continue;
    const std::string text = file.read_text(place + frame_nbyte(first), Fields::legacy_nbyte);
    if (std::ssize(text) < Fields::legacy_nbyte) {
      if (place == 0 && (is_named || text.empty())) return place;
      continue;
    }
    const Bytes next = net::bytes_of(text);
    const bool is_soon =
        std::abs(Fields::second.number(first) - Fields::second.number(next)) <= 1 &&
        Fields::half_year(first) == Fields::half_year(next);
    const bool is_same_station = Fields::station(first) == Fields::station(next);
    if (text == start.substr(place, Fields::legacy_nbyte) && !is_named) continue;
    if (place == 0 ? is_alike(first, next) || (is_plausible(next) && is_soon && is_same_station)
                   : is_named && is_alike(first, next) && is_soon && is_same_station)
      return place;
  }
  return std::nullopt;
}

void refuse_variants(const InputFile& file, Index position, Bytes first) {
  const Index nbit = Fields::last_bit.number(first) + 1;
  if (nbit > 8)
    fail(
        "its samples have {} bits, but VDIF files are read up to 8: use `bifrost capture "
        "--packets`",
        nbit);
  if (8 % nbit != 0 && Fields::log_nchan(first) > 0)
    fail("it has several channels of {} bits, which VDIF does not define", nbit);
  if (Fields::legacy(first) == 0 && Fields::edv(first) == mark5b_edv)
    fail("it is Mark 5B inside VDIF (EDV 0xAB), which is not read");
  constexpr int nlooked_at = 64;
  for (int i = 0; i < nlooked_at; ++i) {
    const std::string text = file.read_text(position += frame_nbyte(first), Fields::legacy_nbyte);
    const Bytes next = net::bytes_of(text);
    if (std::ssize(text) < Fields::legacy_nbyte) return;
    if (is_alike(first, next)) continue;
    if (!is_plausible(next) || Fields::invalid(next) != 0 ||
        Fields::station(next) != Fields::station(first) ||
        Fields::thread(next) == Fields::thread(first) ||
        Fields::second(next) != Fields::second(first))
      return;
    fail("threads {} and {} differ in frame size, channels or bits, which is not read",
         Fields::thread(first), Fields::thread(next));
  }
}

// Seconds that run on through leap seconds, and so are the same whatever the epoch.
const std::array<Index, 64>& steady_epoch_starts() {
  static const auto starts = [] {
    std::array<Index, 64> all{};
    for (Index i = 0; i < std::ssize(all); ++i)
      all.at(i) = Fields::epoch_start(i) + leap_seconds_until(Fields::epoch_start(i));
    return all;
  }();
  return starts;
}

bool has_partial_mask(Bytes header) {
  constexpr net::Field mask{"validity mask", 24, 8, std::endian::little};
  constexpr net::Field mask_length = net::vdif_word(4).bits("mask length", 16, 8);
  const Word all = mask_length(header) >= 64 ? ~Word{0} : (Word{1} << mask_length(header)) - 1;
  return Fields::edv(header) == multiplexed_edv && (mask(header) & all) != all;
}

constexpr int station_nbit = Fields::station.nbit;

Word rate_and_station(Bytes header) {
  return static_cast<Word>(Fields::stated_sample_rate(header).value_or(0)) << station_nbit |
         Fields::station(header);
}

// Of an invalid frame's header, only the size is sure to be right.
std::string first_valid_header(const InputFile& file, Index position) {
  constexpr Index nlooked_at = 1 << 16;
  std::string first = file.read_text(position, Fields::full_nbyte);
  for (Index i = 0; i < nlooked_at; ++i) {
    std::string text =
        file.read_text(position + i * frame_nbyte(net::bytes_of(first)), Fields::full_nbyte);
    if (text.size() < first.size() || !is_alike(net::bytes_of(text), net::bytes_of(first))) break;
    if (Fields::invalid(net::bytes_of(text)) == 0) return text;
  }
  return first;
}

framed::Framing framing_of(Bytes first, Index frame_rate) {
  return {Fields::header_nbyte(first), frame_nbyte(first),
          [model = net::Buffer(first.begin(), first.end()), frame_rate,
           &starts = steady_epoch_starts()](Bytes header, Mark& mark) {
            if (!is_alike(header, model)) return false;
            const Index frame = Fields::frame.number(header);
            const bool is_invalid = Fields::invalid(header) != 0;
            const bool is_partial = Fields::legacy(header) == 0 && has_partial_mask(header);
            mark = {(starts.at(Fields::half_year(header)) + Fields::second.number(header)) *
                            frame_rate +
                        frame,
                    Fields::thread.number(header), rate_and_station(is_invalid ? model : header),
                    is_invalid || is_partial};
            // It then has no place, and is counted as a stray.
            if (frame >= frame_rate) mark.ticks = -frame;
            return true;
          }};
}

class VdifRecording final : public framed::FramedRecording {
 public:
  VdifRecording(InputFile file, Bytes first, const ReadOptions& options)
      : FramedRecording("vdif", std::move(file), framing_of(first, unknown_frame_rate), options),
        decoder_(static_cast<int>(Fields::last_bit(first)) + 1, Fields::is_complex(first) != 0) {
    stored_nbit_ = static_cast<int>(Fields::last_bit(first)) + 1;
    stored_kind_ = DType::Kind::unsigned_integer;
    header_.dtype = DType("f32").with_complex(Fields::is_complex(first) != 0);
    const Index nchan = Index{1} << Fields::log_nchan(first);
    const Index nelement = (frame_nbyte(first) - Fields::header_nbyte(first)) / 4 *
                           components_per_word(stored_nbit_, header_.dtype.is_complex()) /
                           header_.dtype.ncomponent();
    if (nelement % nchan != 0) fail("its frames do not hold whole samples of {} channels", nchan);
    const Index nsample = nelement / nchan;
    frame_rate_ = find_frame_rate(first, nsample, options);
    scanner_.framing() = framing_of(first, frame_rate_);

    std::vector<Index> threads;
    for (const auto& [thread, mode] : survey()) {
      threads.push_back(thread);
      if (mode >> station_nbit != rate_and_station(first) >> station_nbit)
        fail(
            "its first frame states a sample rate of {} Hz, and thread {} one of {} Hz, which is "
            "not read",
            rate_and_station(first) >> station_nbit, thread, mode >> station_nbit);
    }
    const auto is_past_second = [](const Mark& mark) { return mark.ticks < 0 && !mark.is_invalid; };
    if (std::ranges::count_if(head_, is_past_second) > std::ssize(head_) / 8) {
      fail(
          "it has a frame number {}, but {} Hz makes only {} frames a second: check the sample "
          "rate",
          -std::ranges::find_if(head_, is_past_second)->ticks, frame_rate_ * nsample, frame_rate_);
    }
    std::erase_if(head_, is_past_second);
    header_.axes = {{"time"},
                    {"thread", std::ssize(threads)},
                    {"fine_time", nsample, Scale{0, Rational(1, frame_rate_ * nsample)}, "s"},
                    {"freq", nchan}};
    header_.keys = {{"thread_ids", Value::List(threads.begin(), threads.end())},
                    {"station_id", Fields::station(first)},
                    {code_nbit_key, stored_nbit_}};
    if (!header_.dtype.is_complex()) header_.keys[real_voltages_key] = true;
    lay_out(std::move(threads), 1, frame_rate_);

    const Scale times = header_.axes[0].scale_in("s");
    if (leap_seconds_until(times.at(std::max<Index>(0, nframe_ - 1)).floor()) !=
        leap_seconds_until(times.offset.floor()))
      warn("{}: it spans a leap second, after which its times are a second ahead of UTC",
           header_.name);
  }

  bool gives_stored_values() override { return false; }

 private:
  Rational unix_time(Index ticks) const override {
    const Index seconds = ticks / frame_rate_ - steady_epoch_starts()[0];
    return Fields::unix_second(0, seconds) + Rational(ticks % frame_rate_, frame_rate_);
  }

  std::string name_sources(const std::vector<Index>& threads) const override {
    std::vector<std::string> names;
    names.reserve(threads.size());
    for (const Index thread : threads) names.push_back(std::to_string(thread));
    return (names.size() == 1 ? "thread " : "threads ") + join(names);
  }

  void decode(const std::byte* payload, Range elements, std::byte* out) const override {
    const Index n = header_.dtype.ncomponent();
    decoder_(payload, {n * elements.begin, n * elements.end}, reinterpret_cast<float*>(out));
  }

  Index find_frame_rate(Bytes first, Index nsample, const ReadOptions& options) {
    const std::optional<Index> stated = Fields::stated_sample_rate(first);
    if (!stated && !options.sample_rate) {
      const std::multiset<Index> counts = count_frames_in_seconds();
      const Index rate = counts.empty() ? 0 : *counts.rbegin();
      if (rate == 0)
        fail(
            "its headers state no rate, and no second ends within it: give the sample rate "
            "(--sample-rate)");
      const bool is_confirmed = counts.count(rate) > 1;
      log(is_confirmed ? Severity::notice : Severity::warning,
          fmt::format("{}: its headers state no rate; {} frames a second make it {} Hz{}",
                      header_.name, rate, rate * nsample,
                      is_confirmed ? ""
                                   : ", unless frames were lost at the end of the one second that "
                                     "shows it: give the sample rate (--sample-rate)"));
      return rate;
    }
    const Rational rate = (stated ? Rational(*stated) : Rational(*options.sample_rate)) / nsample;
    if (rate.denominator() != 1 || rate > unknown_frame_rate)
      fail("a sample rate of {} Hz makes no whole number of its frames of {} samples in a second",
           (rate * nsample).to_double(), nsample);
    return rate.floor();
  }

  // From several seconds if it has them, since frames may be lost at the end of one.
  std::multiset<Index> count_frames_in_seconds() {
    constexpr Index nsecond = 4;
    const Index around_nbyte = std::max<Index>(2 << 20, 64 * scanner_.framing().frame_nbyte);
    std::vector<Mark> start = scanner_.survey({0, around_nbyte});
    std::erase_if(start, std::mem_fn(&Mark::is_invalid));
    if (start.empty()) return {};
    const Index first_second =
        start[std::min<std::size_t>(start.size() - 1, 2)].ticks / unknown_frame_rate;
    std::multiset<Index> counts;
    for (Index second = first_second; second <= first_second + nsecond; ++second) {
      const Index turn = second * unknown_frame_rate;
      const Index position = scanner_.position_before(turn);
      std::set<Index> times;
      for (const Mark& mark : scanner_.survey({position - around_nbyte, position + around_nbyte}))
        times.insert(mark.ticks);
      if (!times.contains(turn)) continue;
      Index rate = 0;
      // The highest that has a neighbour, since one that stands alone may be a stray.
      for (const Index ticks : times) {
        if (ticks / unknown_frame_rate == second - 1 &&
            (times.contains(ticks - 1) || times.size() < 8 || ticks % unknown_frame_rate == 0))
          rate = std::max(rate, ticks % unknown_frame_rate + 1);
      }
      if (rate > 0) counts.insert(rate);
    }
    return counts;
  }

  LevelDecoder decoder_;
  Index frame_rate_ = 1;
};

bool matches(const InputFile& file) { return find_first_frame(file).has_value(); }

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  const Index position = find_first_frame(file).value_or(0);
  const std::string first = first_valid_header(file, position);
  refuse_variants(file, position, net::bytes_of(first));
  return std::make_unique<VdifRecording>(std::move(file), net::bytes_of(first), options);
}

}  // namespace
}  // namespace vdif

const FileFormat& vdif_format() {
  static const FileFormat format{"vdif",     "VDIF",          {".vdif"}, vdif::matches,
                                 vdif::open, vdif::make_sink, true};
  return format;
}

}  // namespace bifrost::detail
