#pragma once

#include <bifrost/blocks/pipeline/lambda_blocks.hpp>
#include <bifrost/core/ops/quantize/quantize.hpp>

namespace bifrost::detail {

/// The block form of an array operation.
template <class Options>
std::unique_ptr<Block> operation_block(std::string type, Options options) {
  return make_operation(std::move(type),
                        [options = std::move(options)](Plan& plan) { extend(plan, options); });
}

std::unique_ptr<Block> copy_block(std::optional<Space> space);
std::unique_ptr<Block> quantize_block(const QuantizeOptions& options);
std::unique_ptr<Block> print_header_block();

}  // namespace bifrost::detail
