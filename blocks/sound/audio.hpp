#pragma once

#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost {

struct AudioOptions {
  /// One recording after another, each with any of rate, channels, nbits, frames_per_buffer,
  /// input_device and duration.
  std::vector<Value::Map> audio_kwargs{Value::Map{}};
  /// 0 takes frames_per_buffer.
  Index gulp_nframe = 0;
};

std::unique_ptr<Block> audio_block(const AudioOptions& options);

}  // namespace bifrost
