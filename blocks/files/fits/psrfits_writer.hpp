#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost::detail::fits {

/// The cards that say what the polarisations mean, with the values that are written by default.
/// A stream has them as keys in lower case.
Value::Map feed_cards();

std::unique_ptr<Block> make_sink(WriteOptions options);

}  // namespace bifrost::detail::fits
