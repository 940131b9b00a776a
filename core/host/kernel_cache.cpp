// The part of the kernel cache that is on disk. An entry is a checksum and a summary on one line,
// then the recipe's identity, then the binary. Entries appear by renaming, so no lock is needed.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/kernel_store.hpp>
#include <bifrost/core/host/text.hpp>
#include <boost/crc.hpp>
#include <fstream>
#include <mutex>
#include <utility>

namespace bifrost {
namespace detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t checksum_length = 8;
constexpr std::size_t longest_summary = 200;

std::atomic<std::int64_t> ncompiled{0};

std::int64_t limit_nbyte() {
  const std::string setting = environment("BIFROST_KERNEL_CACHE_MIB");
  const auto mebibytes = setting.empty() ? 256 : parse_number(setting);
  if (!mebibytes || *mebibytes < 0 || *mebibytes > 1e9) {
    fail("BIFROST_KERNEL_CACHE_MIB is '{}', but must be a number from 0 to 1e9", setting);
  }
  return static_cast<std::int64_t>(*mebibytes * (1 << 20));
}

void warn_once(const fs::path& folder, std::string_view cause) {
  static std::mutex mutex;
  static fs::path last;
  const std::lock_guard lock(mutex);
  if (std::exchange(last, folder) == folder) return;
  warn("{}: {}, so kernels are not kept on disk; BIFROST_CACHE_DIR chooses another place",
       folder.string(), cause);
}

// Entries are run as code, so only a folder that nobody else can write to will do.
fs::path private_folder() {
  const fs::path parent = cache_folder();
  if (parent.empty() || limit_nbyte() == 0) return {};
  fs::path folder = parent / fmt::format("kernels-{}", geteuid());
  std::error_code ignored;
  fs::create_directories(parent, ignored);
  struct stat status{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &status) != 0) {
    warn_once(folder, system_message(errno));
  } else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
             (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    warn_once(folder, "it is not a folder that only you can write to");
  } else {
    return folder;
  }
  return {};
}

std::string checksum(std::string_view contents) {
  boost::crc_32_type crc;
  crc.process_bytes(contents.data(), contents.size());
  return fmt::format("{:08x}", crc.checksum());
}

// Empty if the entry is missing, damaged, another recipe's, or not the user's own.
std::string stored_binary(const fs::path& file, std::string_view identity) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
    return "";
  }
  const std::string entry = read_whole(file);
  if (entry.size() < checksum_length) return "";
  std::string_view rest = std::string_view(entry).substr(checksum_length);
  if (!entry.starts_with(checksum(rest))) return "";
  rest.remove_prefix(rest.find('\n') + 1);
  if (!rest.starts_with(identity) || rest.substr(identity.size(), 1) != std::string(1, '\0')) {
    return "";
  }
  return std::string(rest.substr(identity.size() + 1));
}

struct Entry {
  fs::path file;
  std::int64_t nbyte;
  fs::file_time_type last_use;
};

// The most recently used come first. Other processes may be removing them meanwhile.
std::vector<Entry> entries_in(const fs::path& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    std::error_code gone;
    const auto nbyte = static_cast<std::int64_t>(file->file_size(gone));
    if (!gone) entries.push_back({file->path(), nbyte, file->last_write_time(gone)});
  }
  std::ranges::sort(entries, std::greater(), &Entry::last_use);
  return entries;
}

void trim_to(const fs::path& folder, std::int64_t room) {
  for (const Entry& entry : entries_in(folder)) {
    room -= entry.nbyte;
    if (std::error_code gone; room < 0) fs::remove(entry.file, gone);
  }
}

void store(const fs::path& file, const KernelRecipe& recipe, const std::string& binary) {
  const std::string contents =
      fmt::format(" {}\n{}{}{}", printable(recipe.summary.substr(0, longest_summary)),
                  recipe.identity, '\0', binary);
  std::string draft = file.string() + ".XXXXXX";
  std::error_code ignored;
  try {
    const int descriptor = mkstemp(draft.data());
    if (descriptor < 0) fail("{}", system_message(errno));
    close(descriptor);
    write_whole(draft, checksum(contents) + contents);
    fs::rename(draft, file, ignored);
  } catch (const Error& error) {
    warn_once(file.parent_path(), error.what());
  }
  fs::remove(draft, ignored);
  trim_to(file.parent_path(), limit_nbyte());
}

}  // namespace

Loaded load_or_compile(const KernelRecipe& recipe) {
  const fs::path folder = private_folder();
  const fs::path file = folder / fmt::format("{:016x}", std::hash<std::string>()(recipe.identity));
  if (const std::string binary = folder.empty() ? "" : stored_binary(file, recipe.identity);
      !binary.empty()) {
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
    return recipe.load(binary);
  }
  ++ncompiled;
  const std::string binary = recipe.compile();
  Loaded loaded = recipe.load(binary);
  if (!folder.empty()) store(file, recipe, binary);
  return loaded;
}

}  // namespace detail

KernelCacheStatus kernel_cache_status() {
  KernelCacheStatus status{.folder = detail::private_folder(),
                           .limit_nbyte = detail::limit_nbyte(),
                           .ncompiled = detail::ncompiled};
  for (const detail::Entry& entry : detail::entries_in(status.folder)) {
    status.nbyte += entry.nbyte;
    std::string line;
    std::getline(std::ifstream(entry.file), line);
    if (line.size() > detail::checksum_length) {
      status.kernels.push_back(line.substr(detail::checksum_length + 1));
    }
  }
  return status;
}

void clear_kernel_cache() {
  detail::forget_kernels();
  detail::trim_to(detail::private_folder(), -1);
}

}  // namespace bifrost
