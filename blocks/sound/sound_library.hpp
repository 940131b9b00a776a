// What PortAudio does for us.
#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/module.hpp>
#include <memory>

namespace bifrost::detail::sound {

struct Settings {
  Index rate = 44100;
  Index channels = 2;
  Index nbits = 16;
  Index frames_per_buffer = 1024;
  /// A number, a part of a name, or null for the default.
  Value input_device{};
};

class Device {
 public:
  virtual ~Device() = default;
  virtual const std::string& name() const = 0;
  /// Waits for so many frames. Returns false if some were lost before or among them.
  virtual bool read(std::byte* into, Index nframe) = 0;
};

struct Library {
  /// Samples have 8 bits and no sign, or 16 or 32 and a sign. 24 are given as the top of 32.
  std::unique_ptr<Device> (*open)(const Settings& settings);
};

inline const Library& library() {
  static const auto* table =
      static_cast<const Library*>(load_module({"sound", "PortAudio", "portaudio19-dev"}));
  return *table;
}

}  // namespace bifrost::detail::sound
