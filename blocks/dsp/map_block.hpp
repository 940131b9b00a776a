#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <bifrost/core/ops/map/stream_map_options.hpp>

namespace bifrost {

/// A `map` over streams. With one input it fuses with its neighbours; one with several is for
/// `Pipeline::add`.
std::unique_ptr<Block> map_block(const std::string& code, MapBlockOptions options = {});

}  // namespace bifrost
