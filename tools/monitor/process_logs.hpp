#pragma once

#include <bifrost/tools/monitor/survey.hpp>
#include <filesystem>
#include <set>

// Reading what another process, perhaps another user's, has left.
namespace bifrost::monitor {

/// In order. Empty if the folder cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

struct SmallFile {
  std::string text;
  double age_s;
};
/// Nothing for a link, a pipe, a device or a file of many megabytes.
std::optional<SmallFile> read_small_file(const std::filesystem::path& path);

/// The blocks that have logs in the original Bifrost's layout, apart from those in `covered`
/// folders.
std::optional<Report> report_from_logs(const std::filesystem::path& folder,
                                       const std::set<std::string>& covered);

}  // namespace bifrost::monitor
