#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <bifrost/blocks/simulate/simulate.hpp>

namespace bifrost::detail {

std::unique_ptr<Block> simulate_block(const SimulateOptions& options);

}  // namespace bifrost::detail
