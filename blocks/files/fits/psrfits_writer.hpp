#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost::detail::fits {

std::unique_ptr<Block> make_sink(WriteOptions options);

}  // namespace bifrost::detail::fits
