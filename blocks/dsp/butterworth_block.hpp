#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <bifrost/core/ops/butterworth/butterworth.hpp>

namespace bifrost::detail {

std::unique_ptr<Block> butterworth_block(const ButterworthOptions& options);

}  // namespace bifrost::detail
