#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <utility>

namespace bifrost::detail {
namespace {

namespace fs = std::filesystem;

constexpr Index buffer_nbyte = 64 << 10;
constexpr Index write_back_nbyte = 1 << 20;

}  // namespace

bool OutputFile::is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(fs::status(path, absent));
}

OutputFile::OutputFile(fs::path path) : path_(std::move(path)), target_(path_) {
  std::error_code absent;
  if (fs::is_directory(path_, absent)) fail("{}: it is a folder, not a file", path_.string());
  if (is_stream(path_)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_with("open");
    return;
  }
  struct stat replaced{};
  const bool replaces = stat(path_.c_str(), &replaced) == 0;
  if (replaces) {
    // Renaming would get round the file's own protection.
    if (access(path_.c_str(), W_OK) != 0) fail_with("replace");
    if (fs::path real = fs::canonical(path_, absent); !absent) target_ = std::move(real);
  }
  constexpr std::size_t longest_stem = 200;
  const std::string stem = target_.filename().string().substr(0, longest_stem);
  for (int attempt = getpid(); descriptor_ < 0; ++attempt) {
    draft_ = target_.parent_path() / fmt::format("{}.{}.partial", stem, attempt);
    descriptor_ = open(draft_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_with("create");
  }
  if (replaces) fchmod(descriptor_, replaced.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::fail_with(std::string_view action) const {
  const int code = errno;
  fail("{}: cannot {} it: {}", path_.string(), action, system_message(code));
}

void OutputFile::write_through(const std::byte* data, Index nbyte) {
  // Should the disk recover, whatever followed a torn write would be out of place.
  if (has_failed_ && nbyte > 0) fail("{}: it ends where writing failed", path_.string());
  while (nbyte > 0) {
    const ssize_t count = ::write(descriptor_, data, nbyte);
    if (count < 0 && errno == EINTR) continue;
    has_failed_ = count < 0;
    if (has_failed_) fail_with("write");
    data += count;
    nbyte -= count;
    written_ += count;
  }
  // The disk works along with us, so that little is left to wait for at the end.
  const Index whole = written_ - written_ % write_back_nbyte;
  if (!draft_.empty() && whole > written_back_) {
    sync_file_range(descriptor_, written_back_, whole - written_back_, SYNC_FILE_RANGE_WRITE);
    written_back_ = whole;
  }
}

void OutputFile::flush() {
  write_through(buffer_.data(), std::ssize(buffer_));
  buffer_.clear();
}

void OutputFile::write(const std::byte* data, Index nbyte) {
  synced_ = false;
  if (std::ssize(buffer_) + nbyte > buffer_nbyte) flush();
  if (nbyte >= buffer_nbyte) return write_through(data, nbyte);
  buffer_.insert(buffer_.end(), data, data + nbyte);
}

void OutputFile::overwrite(Index offset, std::string_view text) {
  synced_ = false;
  flush();
  if (pwrite(descriptor_, text.data(), text.size(), offset) != std::ssize(text))
    fail_with("finish");
}

void OutputFile::flush_with_tail(std::string_view text) {
  flush();
  overwrite(written_, text);
}

void OutputFile::reserve(Index nbyte) {
  has_reserved_ = true;
  const Index end = lseek(descriptor_, 0, SEEK_END);
  // Not every file system can.
  if (fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, end, nbyte) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    fail_with("write");
}

void OutputFile::sync() {
  if (std::exchange(synced_, true)) return;
  flush();
  if (has_reserved_) std::ignore = ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_END));
  if (!draft_.empty() && fdatasync(descriptor_) != 0 && errno != EINVAL) fail_with("write");
}

fs::path OutputFile::keep_draft() noexcept {
  // The disk may well be full, in which case the last of it is lost.
  if (descriptor_ >= 0 && !buffer_.empty() && !has_failed_)
    std::ignore = ::write(descriptor_, buffer_.data(), buffer_.size());
  return std::exchange(draft_, {});
}

void OutputFile::publish() {
  sync();
  if (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0) fail_with("name");
  draft_.clear();
}

void OutputFile::commit() {
  sync();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_with("write");
  if (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0) fail_with("name");
  draft_.clear();
}

}  // namespace bifrost::detail
