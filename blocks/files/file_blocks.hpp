#pragma once

#include <bifrost/blocks/files/formats.hpp>

namespace bifrost::detail {

/// Reads any format if `format` is null.
std::unique_ptr<Block> file_source(const FileFormat* format, Paths paths,
                                   const ReadOptions& options);
std::unique_ptr<Block> recording_source(std::unique_ptr<Recording> recording);

}  // namespace bifrost::detail
