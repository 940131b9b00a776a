#pragma once

#include <bifrost/blocks/files/formats.hpp>

namespace bifrost::detail {

/// Reads any format if `format` is null.
std::unique_ptr<Block> file_source(const FileFormat* format, Paths paths,
                                   const ReadOptions& options);
std::unique_ptr<Block> recording_source(std::unique_ptr<Recording> recording);
std::unique_ptr<Block> decode_levels_block();
/// The options that read bare samples as frames of `gulp_size` values.
ReadOptions binary_options(Index gulp_size, Index gulp_nframe, DType dtype);

}  // namespace bifrost::detail
