#include <atomic>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/sound/audio.hpp>
#include <bifrost/blocks/sound/sound_library.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <chrono>

namespace bifrost {
namespace detail::sound {
namespace {

struct Take {
  Settings settings;
  std::optional<Index> nframe;
};

Take take_from(const Value::Map& given) {
  Take take;
  Settings& settings = take.settings;
  std::optional<double> duration_s;
  for (const auto& [key, value] : given) {
    const auto read_count = [&, &key = key, &value = value](std::string_view name, Index& count,
                                                            Index most) {
      if (key != name) return false;
      const auto whole = value.is_number() ? parse_integer(value.to_json()) : std::nullopt;
      if (whole.value_or(0) < 1 || whole > most)
        fail("{} is {}, but must be a whole number from 1 to {}", name, value.to_json(), most);
      count = *whole;
      return true;
    };
    if (key == "input_device") {
      settings.input_device = value;
    } else if (key == "duration") {
      duration_s = value.is_number() ? value.as_number() : 0;
      if (!(*duration_s > 0 && *duration_s < 1e9))
        fail("duration is {}, but must be a positive number of seconds", value.to_json());
    } else if (!read_count("rate", settings.rate, 100'000'000) &&
               !read_count("channels", settings.channels, 1024) &&
               !read_count("nbits", settings.nbits, 32) &&
               !read_count("frames_per_buffer", settings.frames_per_buffer, 1 << 20)) {
      fail("there is no setting '{}'{}", key,
           suggestion(key, {"rate", "channels", "nbits", "frames_per_buffer", "input_device",
                            "duration"}));
    }
  }
  if (settings.nbits % 8 != 0) fail("nbits is {}, but must be 8, 16, 24 or 32", settings.nbits);
  if (duration_s) take.nframe = std::max<Index>(1, (Rational(*duration_s) * settings.rate).round());
  return take;
}

class AudioSource final : public SourceBlock {
 public:
  explicit AudioSource(const AudioOptions& options) : gulp_nframe_(options.gulp_nframe) {
    if (gulp_nframe_ < 0) fail("gulp_nframe is {}, but cannot be negative", gulp_nframe_);
    for (const Value::Map& given : options.audio_kwargs) takes_.push_back(take_from(given));
  }

  std::string type() const override { return "read_audio"; }
  Value::Map counters() const override { return {{"overflows", noverflow_.load()}}; }
  void on_run_end() noexcept override { device_.reset(); }

  std::optional<Header> next_sequence() override {
    // The device does not tell how much it lost, so the clock has to place what follows.
    const bool resumes = std::exchange(has_overflowed_, false);
    if (!resumes) device_.reset();
    if (stop_token().stop_requested() || (!resumes && ntaken_ == takes_.size()))
      return std::nullopt;
    if (!resumes) {
      take_ = takes_[ntaken_++];
      device_ = library().open(take_.settings);
      start_ = Clock::now();
      position_ = 0;
    }
    const Settings& settings = take_.settings;
    if (resumes)
      position_ = std::max(position_, (seconds(Clock::now() - start_) * settings.rate).round());
    const Rational offset(position_, settings.rate);
    const Rational now = seconds(std::chrono::system_clock::now().time_since_epoch());
    return Header{.dtype = settings.nbits == 8    ? "u8"
                           : settings.nbits == 16 ? "i16"
                                                  : "i32",
                  .axes = {{"time", streamed, Scale{offset, Rational(1, settings.rate)}, "s"},
                           {"pol", settings.channels}},
                  .name = device_->name(),
                  .gulp_nframe = gulp_nframe_ > 0 ? gulp_nframe_ : settings.frames_per_buffer,
                  .keys = {{"frame_rate", settings.rate},
                           {"input_device", device_->name()},
                           {"host_utc", format_utc(now)}}};
  }

  Index on_data(WriteGulp& out) override {
    const Index frame_nbyte = out.header().frame_nbit() / 8;
    const Index wanted =
        take_.nframe ? std::min(out.nframe(), *take_.nframe - position_) : out.nframe();
    Index done = 0;
    while (done < wanted && !has_overflowed_ && !stop_token().stop_requested()) {
      const Index count = std::min(wanted - done, take_.settings.frames_per_buffer);
      const Waiting waiting;
      has_overflowed_ = !device_->read(out.data().data() + done * frame_nbyte, count);
      if (has_overflowed_ && noverflow_++ == 0)
        warn(
            "{}: sound was lost because it was not taken in time; a new sequence starts after each "
            "loss",
            device_->name());
      done += has_overflowed_ ? 0 : count;
    }
    if (take_.settings.nbits == 24) {
      for (std::int32_t& value : out.values<std::int32_t>().first(done * take_.settings.channels))
        value >>= 8;
    }
    position_ += done;
    return done;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static Rational seconds(std::chrono::nanoseconds time) { return {time.count(), 1'000'000'000}; }

  Index gulp_nframe_;
  std::vector<Take> takes_;
  std::size_t ntaken_ = 0;
  Take take_;
  std::unique_ptr<Device> device_;
  Clock::time_point start_;
  /// In frames from `start_`.
  Index position_ = 0;
  bool has_overflowed_ = false;
  std::atomic<Index> noverflow_ = 0;
};

const Registration audio_type =
    Declare<AudioOptions>("read_audio", BlockKind::source, "Records live sound as [time, pol].")
        .optional("audio_kwargs", &AudioOptions::audio_kwargs,
                  "For each recording: rate (44100), channels (2), nbits (16), frames_per_buffer "
                  "(1024), input_device (a number or a name) and duration in seconds")
        .optional("gulp_nframe", &AudioOptions::gulp_nframe, "0 takes frames_per_buffer", "frames")
        .made_by(audio_block);

}  // namespace
}  // namespace detail::sound

std::unique_ptr<Block> audio_block(const AudioOptions& options) {
  return std::make_unique<detail::sound::AudioSource>(options);
}

}  // namespace bifrost
