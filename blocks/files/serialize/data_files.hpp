#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/pipeline/block.hpp>

// NAME.bf.json has its frames in NAME.bf.FRAME.dat, or in NAME.bf.FRAME.RINGLET.dat.

namespace bifrost::detail::serialize {

struct DataFile {
  std::filesystem::path path;
  Index first_frame = 0;
  /// -1 if the name has none.
  Index ringlet = -1;
};

/// `stem` ends in ".bf".
std::filesystem::path data_path(const std::filesystem::path& stem, const Header& header,
                                Index first_frame, Index ringlet);
/// By ringlet, then by frame.
std::vector<DataFile> data_files(const std::filesystem::path& stem);

std::unique_ptr<Block> make_sink(WriteOptions options);

}  // namespace bifrost::detail::serialize
