#pragma once

#include <bifrost/blocks/files/files.hpp>

namespace bifrost::detail::npy {

std::unique_ptr<Block> make_sink(WriteOptions options);

}  // namespace bifrost::detail::npy
