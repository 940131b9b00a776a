#include <unistd.h>

#include <array>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <fstream>

namespace bifrost::detail {

namespace fs = std::filesystem;

std::string read_whole(const fs::path& file, std::size_t most_nbyte) {
  std::ifstream stream(file, std::ios::binary);
  std::string contents;
  for (std::array<char, 8192> piece{}; stream && contents.size() < most_nbyte;) {
    stream.read(piece.data(),
                static_cast<std::streamsize>(std::min(piece.size(), most_nbyte - contents.size())));
    contents.append(piece.data(), stream.gcount());
  }
  return contents;
}

void write_whole(const fs::path& file, std::string_view contents) {
  std::ofstream stream(file, std::ios::binary);
  stream << contents;
  stream.close();
  if (!stream) fail("{}: {}", file.string(), system_message(errno));
}

void require_usable_folder(const fs::path& folder) {
  std::error_code absent;
  fs::path nearest = fs::absolute(folder.empty() ? "." : folder, absent);
  while (!fs::exists(nearest, absent) && nearest.has_relative_path())
    nearest = nearest.parent_path();
  if (access((nearest / ".").c_str(), W_OK | X_OK) != 0)
    fail("{}: files cannot go there: {}", folder.string(), system_message(errno));
}

std::string fingerprint(const fs::path& file) {
  std::error_code ignored;
  return fmt::format("{} {} {}", fs::canonical(file, ignored).string(),
                     fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  fs::path folder = parent.empty() ? fs::path(environment("TMPDIR")) : parent;
  if (folder.empty()) folder = "/tmp";
  std::string pattern = fs::absolute(folder) / "bifrost-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    fail("cannot make a temporary folder in {}: {}", folder.string(), system_message(errno));
  }
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace bifrost::detail
