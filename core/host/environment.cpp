#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstdlib>
#include <fstream>

namespace bifrost::detail {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path cache_folder() {
  if (const auto own = environment("BIFROST_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path cache = environment("XDG_CACHE_HOME"); !cache.empty()) {
    return cache / "bifrost";
  }
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache/bifrost";
  return {};
}

std::string proc_value(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "";
}

}  // namespace bifrost::detail
