#pragma once

#include <bifrost/core/array/shape.hpp>
#include <cstddef>
#include <filesystem>

namespace bifrost::detail {

/// A regular file that several threads may read at once. It is read, not mapped: a mapped file that
/// shrinks would end the process.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile&&) = delete;
  ~InputFile() { close(); }

  const std::filesystem::path& path() const { return path_; }
  /// When it was first opened.
  Index size() const { return size_; }
  int descriptor() const { return descriptor_; }

  void read(Index offset, Index nbyte, std::byte* into) const;
  /// Gives less at the end of the file.
  std::string read_text(Index offset, Index nbyte) const;

  void close();
  void reopen();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  Index size_ = 0;
};

}  // namespace bifrost::detail
