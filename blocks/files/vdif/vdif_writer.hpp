#pragma once

#include <bifrost/blocks/files/files.hpp>

namespace bifrost::detail::vdif {

std::unique_ptr<Block> make_sink(WriteOptions options);

}  // namespace bifrost::detail::vdif
