#include <unistd.h>

#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/wav/sound_file.hpp>
#include <bifrost/blocks/files/wav/triples.hpp>
#include <bifrost/blocks/files/wav/wav_writer.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <cstring>

namespace bifrost::detail {
namespace wav {
namespace {

bool matches(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.substr(8, 4) == "WAVE" &&
         (bytes.starts_with("RIFF") || bytes.starts_with("RIFX") || bytes.starts_with("RF64"));
}

// libsndfile says neither where the samples start, nor that the header claims more than is there.
std::optional<Index> find_samples(const InputFile& file, Index nframe) {
  const bool big_endian = file.read_text(0, 4) == "RIFX";
  const auto number_at = [&](Index offset, Index nbyte) {
    std::string bytes = file.read_text(offset, nbyte);
    if (!big_endian) std::ranges::reverse(bytes);
    std::uint64_t value = 0;
    for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
    return static_cast<Index>(value);
  };
  constexpr Index unknown_size = 0xFFFFFFFF;
  Index long_size = 0;
  for (Index offset = 12; offset + 8 <= file.size();) {
    const std::string name = file.read_text(offset, 4);
    const Index size = number_at(offset + 4, 4);
    offset += 8;
    if (name == "ds64") long_size = number_at(offset + 8, 8);
    if (name == "data") {
      const Index claimed = size == unknown_size ? long_size : size;
      const Index present = file.size() - offset;
      if (claimed > present) {
        warn("{}: the file is cut short: it has {} of its {} bytes of samples",
             file.path().string(), present, claimed);
      } else if (nframe == 0 && present > 0) {
        warn("{}: its header claims no samples, but {} bytes follow", file.path().string(),
             present);
      }
      return offset;
    }
    offset += size + size % 2;
  }
  return std::nullopt;
}

class WavRecording final : public JoinableRecording {
 public:
  explicit WavRecording(InputFile file)
      : JoinableRecording("wav", file.path()), file_(std::move(file)) {
    const SF_INFO info = open();
    switch (info.format & SF_FORMAT_SUBMASK) {
      case SF_FORMAT_PCM_U8: set_type("u8", 8); break;
      case SF_FORMAT_PCM_24: set_type("i32", 24); break;
      case SF_FORMAT_PCM_32: set_type("i32", 32); break;
      case SF_FORMAT_FLOAT: set_type("f32", 32); break;
      case SF_FORMAT_DOUBLE: set_type("f64", 64); break;
      default: set_type("i16", 16);
    }
    header_.axes = {{"time"}, {"pol", info.channels}};
    set_times(std::nullopt, Rational(1, info.samplerate));
    nframe_ = info.frames;
    const std::optional<Index> start = find_samples(file_, nframe_);
    const bool is_plain =
        stored_nbit_ != 16 || (info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_16;
    if (start && is_plain && (info.format & SF_FORMAT_ENDMASK) != SF_ENDIAN_BIG &&
        is_as_libsndfile_reads_it(*start))
      start_ = start;
  }

  void will_read(Range /*frames*/) override {
    file_.reopen();
    if (!sound_ && !start_) concerning(file_.path().string(), [&] { open(); });
  }

  void rest() override {
    sound_.reset();
    file_.close();
  }

  void read(const Box& box, const ArrayView& out) const override {
    start_ ? read_plainly(*start_, box, out) : read_through_library(box, out);
  }

 private:
  // The library copies every sample again, and serves one thread at a time.
  void read_plainly(Index start, const Box& box, const ArrayView& out) const {
    const StoredArray stored{header_.dtype, 0, dense_strides(header_.shape(1))};
    stored.read_from(
        [&](Index first, Index nbyte, std::byte* into) {
          if (stored_nbit_ != 24) return file_.read(start + first, nbyte, into);
          Scratch scratch;
          const Index count = nbyte / 4;
          std::byte* triples = scratch.bytes(3 * count + widening_margin_nbyte);
          file_.read(start + first / 4 * 3, 3 * count, triples);
          widen_triples(triples, count, reinterpret_cast<std::int32_t*>(into));
        },
        box.begin, out);
  }

  // It knows of programs that state one width and write another.
  bool is_as_libsndfile_reads_it(Index start) const {
    const Index nframe = std::min<Index>(nframe_, 16);
    if (nframe == 0 || start + nframe_ * header_.axes[1].length * stored_nbit_ / 8 > file_.size())
      return false;
    const Box last = Box::whole(header_.shape(nframe)).with(0, nframe_ - nframe, nframe);
    Scratch scratch;
    const ArrayView ours = scratch.array(header_.dtype, last.extent);
    const ArrayView theirs = scratch.array(header_.dtype, last.extent);
    read_plainly(start, last, ours);
    read_through_library(last, theirs);
    return std::memcmp(ours.data(), theirs.data(), ours.nbyte()) == 0;
  }

  void read_through_library(const Box& box, const ArrayView& out) const {
    Scratch scratch;
    const DType decoded = stored_nbit_ == 8 ? DType("i16") : header_.dtype;
    const ArrayView frames = scratch.array(decoded, header_.shape(box.extent[0]));
    decode(box.begin[0], frames);
    // libsndfile moves narrow samples to the top bits, and centres unsigned ones.
    if (stored_nbit_ == 8) {
      for (std::int16_t& value : frames.values<std::int16_t>())
        value = static_cast<std::int16_t>((value >> 8) + 128);
    } else if (stored_nbit_ == 24) {
      for (std::int32_t& value : frames.values<std::int32_t>()) value >>= 8;
    }
    convert(frames.slice(1, box.begin[1], box.end(1)), out);
  }

  void set_type(DType dtype, int stored_nbit) {
    header_.dtype = dtype;
    stored_nbit_ = stored_nbit;
  }

  SF_INFO open() {
    file_.reopen();
    SF_INFO info{};
    const std::lock_guard lock(opening_mutex);
    // It starts where the descriptor stands, which an earlier opening may have moved.
    lseek(file_.descriptor(), 0, SEEK_SET);
    // It gets a descriptor of its own, because it closes one that it fails to read.
    sound_.reset(sf_open_fd(dup(file_.descriptor()), SFM_READ, &info, SF_TRUE));
    if (!sound_) fail("it is not a usable WAV file: {}", sf_strerror(nullptr));
    return info;
  }

  void decode(Index first, const ArrayView& frames) const {
    const std::lock_guard lock(mutex_);
    SNDFILE* sound = sound_.get();
    const Index nframe = frames.shape()[0];
    const auto read_as = [&](auto read, auto zero) {
      if (frames.dtype() != DType::of<decltype(zero)>()) return false;
      return read(sound, pointer_to<decltype(zero)>(frames), nframe) == nframe;
    };
    if (sf_seek(sound, first, SEEK_SET) != first ||
        !(read_as(sf_readf_short, short{}) || read_as(sf_readf_int, int{}) ||
          read_as(sf_readf_float, float{}) || read_as(sf_readf_double, double{}))) {
      fail("{}: cannot read frame {}: {}", file_.path().string(), first,
           sf_error(sound) == 0 ? "the file shrank" : sf_strerror(sound));
    }
  }

  InputFile file_;
  /// Of samples that need no decoding.
  std::optional<Index> start_;
  SoundFile sound_;
  mutable std::mutex mutex_;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& /*options*/) {
  return std::make_unique<WavRecording>(std::move(file));
}

}  // namespace
}  // namespace wav

const FileFormat& wav_format() {
  static const FileFormat format{"wav",     "WAV",         {".wav"}, by_first_bytes<wav::matches>,
                                 wav::open, wav::make_sink};
  return format;
}

}  // namespace bifrost::detail
