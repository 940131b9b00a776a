#pragma once

#include <filesystem>
#include <string>

namespace bifrost::detail {

/// Empty if the file cannot be read. It stops after `most_nbyte`.
std::string read_whole(const std::filesystem::path& file, std::size_t most_nbyte = 1 << 30);
void write_whole(const std::filesystem::path& file, std::string_view contents);

/// Throws unless it is a folder that can be written to, or could be made. It makes nothing.
void require_usable_folder(const std::filesystem::path& folder);

/// Tells one build of a program or library from another, without running it.
std::string fingerprint(const std::filesystem::path& file);

/// A new private folder, which is removed with its contents.
class TemporaryFolder {
 public:
  /// By default within the system's temporary folder.
  explicit TemporaryFolder(const std::filesystem::path& parent = {});
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace bifrost::detail
