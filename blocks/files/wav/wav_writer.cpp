#include <unistd.h>

#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/wav/sound_file.hpp>
#include <bifrost/blocks/files/wav/wav_writer.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <utility>

namespace bifrost::detail::wav {
namespace {

int sample_rate_of(const Header& header) {
  const Rational rate = 1 / times_of(header, "WAV").step;
  if (rate > std::numeric_limits<int>::max() ||
      (rate - rate.round()).abs() > rate / 1'000'000'000) {
    fail("WAV needs a whole number of samples a second, but the stream has {}", rate.to_double());
  }
  return static_cast<int>(rate.round());
}

class WavSink final : public FileSink {
 public:
  explicit WavSink(WriteOptions options) : FileSink("write_wav", std::move(options)) {}

 private:
  struct Track {
    OutputFile* file;
    SoundFile sound;
  };

  void begin(const Header& input) override {
    if (input.dtype.is_complex())
      fail(
          "WAV holds real samples, but the stream is {}: complex voltages fit in GUPPI RAW, VDIF "
          "or DADA",
          input.dtype.name());
    Header labelled = input;
    const int frame_axis = input.frame_axis();
    // Whatever their labels, an axis after time holds the channels, and one before it a batch.
    if (!input.has_axis("pol") && frame_axis + 2 == std::ssize(input.axes))
      labelled.axes.back().label = "pol";
    if (frame_axis == 1 && input.axes[0].label != "pol") labelled.axes[0].label = "batch";
    layout_ = Arrangement(labelled, {"batch", "time", "pol"}, "WAV");
    const Shape shape = layout_.header().shape();
    constexpr Index most_channels = 1024;
    if (shape[2] > most_channels)
      fail("WAV has at most {} channels, not {}", most_channels, shape[2]);
    const SF_INFO info{0,
                       sample_rate_of(input),
                       static_cast<int>(shape[2]),
                       SF_FORMAT_RF64 | choose_encoding(input.dtype),
                       0,
                       0};
    for (Index i = 0; i < shape[0]; ++i) {
      open(create(".wav", layout_.has("batch") ? fmt::format(".{:09}.tim", i) : ""), info);
    }
  }

  int choose_encoding(DType dtype) {
    if (dtype.is_floating() && !options().nbits) {
      nbit_ = 0;
      return dtype.component_nbit() == 64 ? SF_FORMAT_DOUBLE : SF_FORMAT_FLOAT;
    }
    // Only 8-bit WAV is unsigned, so wider unsigned samples need the next size up.
    const int natural = std::max(
        8, dtype.component_nbit() + (dtype.is_unsigned() && dtype.component_nbit() > 8 ? 8 : 0));
    const Index nbit = options().nbits.value_or(std::min(natural, 32));
    if (nbit < 8 || nbit > 32 || nbit % 8 != 0)
      fail("nbits is {}, but WAV has 8, 16, 24 or 32", nbit);
    nbit_ = static_cast<int>(nbit);
    centre_ = nbit == 8 && dtype.kind() != DType::Kind::signed_integer ? 128 : 0;
    return std::array{SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24,
                      SF_FORMAT_PCM_32}[nbit / 8 - 1];
  }

  void open(OutputFile& file, SF_INFO info) {
    const std::lock_guard lock(opening_mutex);
    SoundFile sound(sf_open_fd(dup(file.descriptor()), SFM_WRITE, &info, SF_TRUE));
    if (!sound) fail("{}: cannot write it: {}", file.path().string(), sf_strerror(nullptr));
    sf_command(sound.get(), SFC_RF64_AUTO_DOWNGRADE, nullptr, SF_TRUE);
    tracks_.push_back({&file, std::move(sound)});
  }

  sf_count_t encode(SNDFILE* sound, const ArrayView& frames) {
    Scratch scratch;
    const Index nframe = frames.shape()[0];

    if (nbit_ == 0) {
      const bool is_double = frames.dtype() == DType("f64");
      const ArrayView floats = scratch.array(is_double ? "f64" : "f32", frames.shape());
      narrowing()(frames, floats);
      return is_double ? sf_writef_double(sound, pointer_to<double>(floats), nframe)
                       : sf_writef_float(sound, pointer_to<float>(floats), nframe);
    }
    const ArrayView integers = scratch.array("i32", frames.shape());
    const Index limit = Index{1} << (nbit_ - 1);
    narrowing()(frames, integers, Range{centre_ - limit, centre_ + limit});
    for (std::int32_t& value : integers.values<std::int32_t>())
      value = static_cast<std::int32_t>((Index{value} - centre_) << (32 - nbit_));
    return sf_writef_int(sound, pointer_to<int>(integers), nframe);
  }

  static void check(const Track& track, bool succeeded) {
    if (!succeeded)
      fail("{}: cannot write it: {}", track.file->path().string(), sf_strerror(track.sound.get()));
  }

  void write(const ReadGulp& gulp) override {
    const ArrayView data = layout_.arrange(gulp.data());
    for (Index i = 0; i < std::ssize(tracks_); ++i) {
      for_each_chunk(data.slice(0, i, i + 1).transposed({1, 0, 2}), [&](const ArrayView& frames) {
        check(tracks_[i], encode(tracks_[i].sound.get(), frames) == frames.shape()[0]);
      });
    }
  }

  void finish() override {
    for (Track& track : tracks_) {
      sf_command(track.sound.get(), SFC_UPDATE_HEADER_NOW, nullptr, 0);
      check(track, sf_error(track.sound.get()) == 0);
      if (const int error = sf_close(track.sound.release()); error != 0) {
        fail("{}: cannot finish it: {}", track.file->path().string(), sf_error_number(error));
      }
    }
    tracks_.clear();
  }

  void abandon() noexcept override { tracks_.clear(); }

  Arrangement layout_;
  /// 0 for floating point.
  int nbit_ = 0;
  Index centre_ = 0;
  std::vector<Track> tracks_;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<WavSink>(std::move(options));
}

}  // namespace bifrost::detail::wav
