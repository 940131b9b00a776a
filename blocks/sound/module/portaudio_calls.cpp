#include <dlfcn.h>
#include <portaudio.h>

#include <bifrost/blocks/sound/sound_library.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <mutex>

namespace bifrost::detail::sound {
namespace {

// Only reading may be done by several threads at once.
std::mutex library_mutex;

void check(PaError error, std::string_view action) {
  if (error < 0) fail("cannot {}: {}", action, Pa_GetErrorText(error));
}

// PortAudio tries every device and server, and their libraries print a line for each that is
// absent.
void quieten_probing() {
  using AlsaHandler = void (*)(const char*, int, const char*, int, const char*, ...);
  using JackHandler = void (*)(const char*);
  struct Silence {
    static void of_alsa(const char*, int, const char*, int, const char*, ...) {}
    static void of_jack(const char*) {}
  };
  if (void* set = dlsym(RTLD_DEFAULT, "snd_lib_error_set_handler"))
    reinterpret_cast<int (*)(AlsaHandler)>(set)(Silence::of_alsa);
  if (void* set = dlsym(RTLD_DEFAULT, "jack_set_error_function"))
    reinterpret_cast<void (*)(JackHandler)>(set)(Silence::of_jack);
}

PaDeviceIndex choose_device(const Value& wanted) {
  std::vector<std::string> known;
  PaDeviceIndex chosen = wanted.is_null() ? Pa_GetDefaultInputDevice() : paNoDevice;
  for (PaDeviceIndex i = 0; i < Pa_GetDeviceCount(); ++i) {
    const PaDeviceInfo& info = *Pa_GetDeviceInfo(i);
    if (info.maxInputChannels < 1) continue;
    const std::string name = info.name;
    known.push_back(fmt::format("{} ({})", i, name));
    if (wanted == Value(i) || wanted == Value(name)) return i;
    if (chosen == paNoDevice && wanted.is_text() &&
        lower_case(name).find(lower_case(wanted.as_text())) != name.npos)
      chosen = i;
  }
  if (chosen != paNoDevice) return chosen;
  if (known.empty()) fail("this host has no sound input");
  fail("there is no {}: choose input_device from {}",
       wanted.is_null() ? "default sound input" : "sound input " + wanted.to_json(), join(known));
}

class OpenDevice final : public Device {
 public:
  explicit OpenDevice(const Settings& settings) {
    const std::lock_guard lock(library_mutex);
    quieten_probing();
    check(Pa_Initialize(), "start PortAudio");
    try {
      start(settings);
    } catch (...) {
      close();
      throw;
    }
  }

  ~OpenDevice() override {
    const std::lock_guard lock(library_mutex);
    close();
  }
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;

  const std::string& name() const override { return name_; }

  bool read(std::byte* into, Index nframe) override {
    const PaError error = Pa_ReadStream(stream_, into, nframe);
    if (error != paInputOverflowed && error < 0) check(error, "read from " + name_);
    return error == paNoError;
  }

 private:
  void start(const Settings& settings) {
    const PaDeviceIndex index = choose_device(settings.input_device);
    const PaDeviceInfo& info = *Pa_GetDeviceInfo(index);
    name_ = info.name;
    if (settings.channels > info.maxInputChannels)
      fail("{} has {} channels, not {}", name_, info.maxInputChannels, settings.channels);
    // A late sample does no harm, and a lost one does.
    constexpr double buffered_s = 0.5;
    const PaStreamParameters input{index, static_cast<int>(settings.channels),
                                   settings.nbits == 8    ? paUInt8
                                   : settings.nbits == 16 ? paInt16
                                                          : paInt32,
                                   std::max(buffered_s, info.defaultHighInputLatency), nullptr};
    const std::string action =
        fmt::format("record {} channels at {} Hz from {}", settings.channels, settings.rate, name_);
    check(Pa_OpenStream(&stream_, &input, nullptr, static_cast<double>(settings.rate),
                        settings.frames_per_buffer, paDitherOff, nullptr, nullptr),
          action);
    if (const double rate = Pa_GetStreamInfo(stream_)->sampleRate;
        std::abs(rate - static_cast<double>(settings.rate)) >= 1)
      fail("cannot {}: it runs at {} Hz", action, rate);
    check(Pa_StartStream(stream_), action);
  }

  void close() {
    if (stream_ != nullptr) Pa_CloseStream(stream_);
    Pa_Terminate();
  }

  std::string name_;
  PaStream* stream_ = nullptr;
};

std::unique_ptr<Device> open_device(const Settings& settings) {
  return std::make_unique<OpenDevice>(settings);
}

}  // namespace
}  // namespace bifrost::detail::sound

const void* bifrost_module_table() {
  static const bifrost::detail::sound::Library library{bifrost::detail::sound::open_device};
  return &library;
}
