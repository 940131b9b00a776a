#pragma once

#include <bifrost/blocks/files/formats.hpp>

namespace bifrost::detail {

/// Files that continue one another, the last of which is still being written. It waits for that to
/// hold a sample, and gives null if a stop is requested before it can be opened.
JoinableRecording::Pointer follow_files(const Paths& paths, const ReadOptions& options,
                                        const FileFormat* expected, const std::stop_token& stop);

}  // namespace bifrost::detail
