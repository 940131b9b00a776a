#pragma once

#include <sndfile.h>

#include <memory>
#include <mutex>

namespace bifrost::detail::wav {

struct CloseSound {
  void operator()(SNDFILE* sound) const { sf_close(sound); }
};
using SoundFile = std::unique_ptr<SNDFILE, CloseSound>;

/// libsndfile keeps the outcome of opening a file in global variables.
inline std::mutex opening_mutex;

}  // namespace bifrost::detail::wav
