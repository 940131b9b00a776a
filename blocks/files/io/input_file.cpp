#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/host/fail.hpp>
#include <utility>

namespace bifrost::detail {

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat facts{};
  if (stat(path_.c_str(), &facts) != 0) fail("{}: {}", path_.string(), system_message(errno));
  if (S_ISDIR(facts.st_mode)) fail("{}: it is a folder, not a file", path_.string());
  if (!S_ISREG(facts.st_mode)) {
    fail("{}: it is a pipe or a device, but input must be a regular file", path_.string());
  }
  size_ = facts.st_size;
  reopen();
}

InputFile::InputFile(InputFile&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      size_(other.size_),
      stays_open_(other.stays_open_) {}

InputFile::~InputFile() {
  stays_open_ = false;
  close();
}

std::pair<Index, Index> InputFile::stamp() const {
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0) fail("{}: {}", path_.string(), system_message(errno));
  return {facts.st_size, facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec};
}

InputFile InputFile::as_it_is_now() const {
  InputFile same;
  same.path_ = path_;
  same.descriptor_ = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  same.size_ = same.stamp().first;
  same.stays_open_ = true;
  return same;
}

std::string InputFile::plain_name() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

void InputFile::close() {
  if (descriptor_ >= 0 && !stays_open_) ::close(std::exchange(descriptor_, -1));
}

void InputFile::reopen() {
  if (descriptor_ < 0) descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail("{}: {}", path_.string(), system_message(errno));
}

void InputFile::read(Index offset, Index nbyte, std::byte* into) const {
  if (descriptor_ < 0) return InputFile(path_).read(offset, nbyte, into);
  while (nbyte > 0) {
    const ssize_t count = pread(descriptor_, into, nbyte, offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("{}: cannot read: {}", path_.string(), system_message(errno));
    if (count == 0) fail("{}: the file shrank while it was being read", path_.string());
    offset += count;
    into += count;
    nbyte -= count;
  }
}

std::string InputFile::read_text(Index offset, Index nbyte) const {
  std::string text(std::clamp<Index>(size_ - offset, 0, nbyte), '\0');
  read(offset, std::ssize(text), reinterpret_cast<std::byte*>(text.data()));
  return text;
}

}  // namespace bifrost::detail
