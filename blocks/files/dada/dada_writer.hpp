#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost::detail::dada {

std::unique_ptr<Block> make_sink(WriteOptions options);

}  // namespace bifrost::detail::dada
