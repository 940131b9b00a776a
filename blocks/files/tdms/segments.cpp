// Follows National Instruments' "TDMS File Format Internal Structure". A segment is a lead-in, what
// has changed in the list of objects, and any number of blocks of the samples that the list names.

#include <bifrost/blocks/files/tdms/segments.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstring>

namespace bifrost::detail::tdms {
namespace {

constexpr Index lead_in_nbyte = 28;
constexpr Index largest_metadata_nbyte = 256 << 20;

enum Flag : std::uint8_t {
  has_metadata = 1 << 1,
  starts_new_list = 1 << 2,
  has_samples = 1 << 3,
  interleaves = 1 << 5,
  is_big_endian = 1 << 6,
  is_from_daqmx = 1 << 7,
};

class Cursor {
 public:
  Cursor(std::string_view bytes, bool big_endian) : rest_(bytes), big_endian_(big_endian) {}

  std::string_view take(std::size_t nbyte) {
    if (nbyte > rest_.size()) fail("its metadata are damaged: they end early");
    return std::exchange(rest_, rest_.substr(nbyte)).substr(0, nbyte);
  }
  template <class T>
  T next() {
    std::array<char, sizeof(T)> bytes{};
    take(sizeof(T)).copy(bytes.data(), sizeof(T));
    if (big_endian_) std::ranges::reverse(bytes);
    return std::bit_cast<T>(bytes);
  }
  std::string text() { return std::string(take(next<std::uint32_t>())); }

  // Seconds since 1904 and a binary fraction, as one number of 128 bits. Zero stands for no time.
  std::optional<Rational> time() {
    const auto first = next<std::uint64_t>();
    const auto second = next<std::uint64_t>();
    const auto seconds = static_cast<std::int64_t>(big_endian_ ? first : second);
    constexpr std::int64_t unix_epoch = 2'082'844'800;
    constexpr Rational::Term giga = 1'000'000'000;
    if (seconds <= unix_epoch) return std::nullopt;
    const Rational::Term fraction = big_endian_ ? second : first;
    return Rational(seconds - unix_epoch) + Rational(((fraction * giga >> 63) + 1) / 2, giga);
  }

 private:
  std::string_view rest_;
  bool big_endian_;
};

std::optional<DType> type_for(std::uint32_t code) {
  constexpr std::array names{"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"};
  if (code >= 1 && code <= names.size()) return names.at(code - 1);
  // These say that they have a unit.
  if (code == 0x19 || code == 0x1A) return code == 0x19 ? "f32" : "f64";
  return std::nullopt;
}

Value read_number(Cursor& cursor, DType dtype) {
  const int nbit = dtype.component_nbit();
  if (dtype.is_floating()) return nbit == 32 ? cursor.next<float>() : cursor.next<double>();
  const std::uint64_t bits = nbit == 8    ? cursor.next<std::uint8_t>()
                             : nbit == 16 ? cursor.next<std::uint16_t>()
                             : nbit == 32 ? cursor.next<std::uint32_t>()
                                          : cursor.next<std::uint64_t>();
  if (dtype.is_unsigned()) return bits;
  return static_cast<std::int64_t>(bits << (64 - nbit)) >> (64 - nbit);
}

void read_property(Cursor& cursor, Properties& properties) {
  const std::string name = cursor.text();
  const auto code = cursor.next<std::uint32_t>();
  switch (code) {
    case 0: return;
    case 0x20: properties.values[name] = cursor.text(); return;
    case 0x21: properties.values[name] = cursor.next<std::uint8_t>() != 0; return;
    case 0x44:
      // Some writers give each segment its own start.
      if (const auto time = cursor.time()) properties.times.try_emplace(name, *time);
      return;
    // Complex numbers, and floats of extended precision.
    case 0x08000C: cursor.take(8); return;
    case 0x0B:
    case 0x1B:
    case 0x10000D: cursor.take(16); return;
    default:
      if (!type_for(code))
        fail("its property '{}' has the unknown type {:#x}", printable(name), code);
      properties.values[name] = read_number(cursor, *type_for(code));
  }
}

// The last part of a path such as /'Measurement'/'17', if that is a number.
std::optional<Index> number_of(const std::string& path) {
  const std::size_t start = path.rfind("/'");
  if (start == std::string::npos || !path.ends_with('\'') || path.size() < start + 3)
    return std::nullopt;
  return parse_integer(std::string_view(path).substr(start + 2, path.size() - start - 3));
}

class SegmentReader {
 public:
  explicit SegmentReader(const InputFile& file) : file_(file) {}

  Contents read() {
    for (Index place = 0; place < file_.size();) place = read_segment(place);
    if (contents_.runs.empty()) fail("it holds no samples");
    for (Properties& level : levels_) {
      contents_.properties.values.merge(level.values);
      contents_.properties.times.merge(level.times);
    }
    return std::move(contents_);
  }

 private:
  struct Object {
    std::string path;
    std::optional<DType> dtype{};
    Index count = 0;
    bool has_samples = false;
    bool is_listed = false;
  };

  Index nframe() const { return contents_.runs.empty() ? 0 : contents_.runs.back().end_frame(); }

  Index stop_early() {
    contents_.is_cut_short = true;
    if (nframe() == 0) fail("the file is cut short, and none of its frames is whole");
    warn("{}: the file is cut short after {} whole frames", file_.path().string(), nframe());
    return file_.size();
  }

  // Returns where the next starts.
  Index read_segment(Index place) {
    const std::string lead_in = file_.read_text(place, lead_in_nbyte);
    if (std::ssize(lead_in) < lead_in_nbyte) return stop_early();
    if (!lead_in.starts_with("TDSm")) fail("it is damaged: no segment starts at byte {}", place);
    const auto flags = static_cast<unsigned char>(lead_in[4]);
    if ((flags & is_from_daqmx) != 0) fail("it holds raw DAQmx data, which are not read");
    const bool big_endian = (flags & is_big_endian) != 0;
    Cursor sizes(std::string_view(lead_in).substr(12), big_endian);
    const Index start = place + lead_in_nbyte;
    // A writer that was cut off leaves the greatest length.
    const auto left = static_cast<std::uint64_t>(file_.size() - start);
    const auto length = sizes.next<std::uint64_t>();
    const auto metadata_nbyte = sizes.next<std::uint64_t>();
    if (metadata_nbyte > left) return stop_early();
    if (metadata_nbyte > length || metadata_nbyte > largest_metadata_nbyte)
      fail("it is damaged: the segment at byte {} claims {} bytes of metadata", place,
           metadata_nbyte);
    if ((flags & starts_new_list) != 0) {
      for (Object* object : std::exchange(listed_, {})) object->is_listed = false;
    }
    if ((flags & has_metadata) != 0) {
      const std::string metadata = file_.read_text(start, static_cast<Index>(metadata_nbyte));
      Cursor cursor(metadata, big_endian);
      for (auto n = cursor.next<std::uint32_t>(); n > 0; --n) read_object(cursor);
    }
    const Index end = start + static_cast<Index>(std::min(length, left));
    if ((flags & has_samples) != 0) {
      add_runs({nframe(), 0, 0, start + static_cast<Index>(metadata_nbyte),
                (flags & interleaves) != 0, big_endian},
               end, length <= left);
    }
    return length <= left ? end : stop_early();
  }

  void read_object(Cursor& cursor) {
    const std::string path = cursor.text();
    Object& object = objects_.try_emplace(path, Object{path}).first->second;
    if (!std::exchange(object.is_listed, true)) listed_.push_back(&object);
    const auto index_nbyte = cursor.next<std::uint32_t>();
    object.has_samples = index_nbyte != 0xFFFFFFFF;
    if (index_nbyte == 0 && !object.dtype) fail("it is damaged: {} has no type", printable(path));
    if (object.has_samples && index_nbyte != 0) {
      const auto code = cursor.next<std::uint32_t>();
      object.dtype = type_for(code);
      if (!object.dtype || index_nbyte != 20 || cursor.next<std::uint32_t>() != 1)
        fail("its channel {} does not hold plain real numbers", printable(path));
      object.count =
          static_cast<Index>(std::min<std::uint64_t>(cursor.next<std::uint64_t>(), 1ULL << 56));
    }
    const int level = path == "/" ? 0 : path.find("'/'") == std::string::npos ? 1 : 2;
    for (auto n = cursor.next<std::uint32_t>(); n > 0; --n)
      read_property(cursor, levels_.at(level));
  }

  // Returns the samples that each has in a block, or 0 if there are none.
  Index check_channels() {
    std::vector<const Object*> channels;
    for (const Object* object : listed_) {
      if (object->has_samples && object->count > 0) channels.push_back(object);
    }
    if (channels.empty()) return 0;
    if (channels_.empty()) {
      channels_ = channels;
      contents_.nchannel = std::ssize(channels);
      contents_.dtype = *channels[0]->dtype;
      const auto falls = [](const Object* a, const Object* b) {
        return number_of(b->path) && number_of(a->path) >= number_of(b->path);
      };
      if (const auto first = std::ranges::adjacent_find(channels, falls); first != channels.end())
        fail("its channel {} comes before {}", printable((*first)->path),
             printable(first[1]->path));
    }
    if (channels != channels_) fail("its segments do not all have the same channels, in one order");
    for (const Object* each : channels) {
      if (each->dtype != contents_.dtype || each->count != channels[0]->count)
        fail("its channel {} differs from the first in type or length", printable(each->path));
    }
    return channels[0]->count;
  }

  void add_runs(Run run, Index end, bool is_complete) {
    const Index count = end > run.offset ? check_channels() : 0;
    if (count == 0) return;
    const Index frame_nbyte = contents_.nchannel * contents_.dtype.element_nbit() / 8;
    const Index nwhole = (end - run.offset) / frame_nbyte;
    if (is_complete && (end - run.offset) % frame_nbyte != 0)
      fail("it is damaged: the segment that ends at byte {} does not hold whole frames", end);
    run.block_nframe = run.is_interleaved ? nwhole : count;
    run.nblock = nwhole == 0 ? 0 : nwhole / run.block_nframe;
    if (run.nblock > 0) contents_.runs.push_back(run);
    // A writer may end with a shorter block. Of one that was cut off, the last channels are lost.
    const Index ndone = run.nblock * run.block_nframe;
    if (!is_complete || ndone == nwhole) return;
    contents_.runs.push_back(
        {nframe(), 1, nwhole - ndone, run.offset + ndone * frame_nbyte, false, run.is_big_endian});
  }

  const InputFile& file_;
  Contents contents_;
  std::map<std::string, Object> objects_;
  std::vector<Object*> listed_;
  std::vector<const Object*> channels_;
  std::array<Properties, 3> levels_;
};

}  // namespace

Contents read_segments(const InputFile& file) { return SegmentReader(file).read(); }

}  // namespace bifrost::detail::tdms
