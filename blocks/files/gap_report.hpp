#pragma once

#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/header/header.hpp>
#include <filesystem>

// The table of gaps that lies beside a file.

namespace bifrost::detail {

std::filesystem::path gap_report_path(const std::filesystem::path& file);

/// Each with its line end.
std::string gap_report_title(const Header& stream);
std::string gap_report_row(const Gap& gap);

/// The gaps of a file with that header and that many frames; none if it has no report. If the file
/// has merged a `fine_time` axis of the stream into its frames, `fine_nsample` is the length of
/// that.
std::vector<Gap> read_gap_report(const std::filesystem::path& file, const Header& header,
                                 Index nframe, Index fine_nsample = 0);

}  // namespace bifrost::detail
