#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <set>

namespace bifrost::detail {

/// The inputs of a pipeline, of which there may be many thousands.
class ProtectedFiles {
 public:
  void add(const std::filesystem::path& file);
  /// Under any name, or through any link.
  bool contains(const std::filesystem::path& file) const;

 private:
  std::set<std::filesystem::path> real_paths_;
  std::map<std::pair<dev_t, ino_t>, std::filesystem::path> by_inode_;
};

/// Absolute, and with its links followed. It need not exist.
std::filesystem::path real_path(const std::filesystem::path& file);

}  // namespace bifrost::detail
