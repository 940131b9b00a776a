#include <sys/stat.h>

#include <bifrost/blocks/pipeline/run/protected_files.hpp>

namespace bifrost::detail {

std::filesystem::path real_path(const std::filesystem::path& file) {
  std::error_code absent;
  return weakly_canonical(absolute(file, absent), absent);
}

void ProtectedFiles::add(const std::filesystem::path& file) {
  const std::filesystem::path& real = *real_paths_.insert(real_path(file)).first;
  if (struct stat facts{}; stat(file.c_str(), &facts) == 0)
    by_inode_[{facts.st_dev, facts.st_ino}] = real;
}

bool ProtectedFiles::contains(const std::filesystem::path& file) const {
  struct stat facts{};
  if (stat(file.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return false;
  // An input that has been removed may have left its number to another file.
  const auto linked = by_inode_.find({facts.st_dev, facts.st_ino});
  std::error_code absent;
  return real_paths_.contains(real_path(file)) ||
         (linked != by_inode_.end() && equivalent(linked->second, file, absent));
}

}  // namespace bifrost::detail
