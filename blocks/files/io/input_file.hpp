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
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  /// When it was first opened.
  Index size() const { return size_; }
  int descriptor() const { return descriptor_; }

  void read(Index offset, Index nbyte, std::byte* into) const;
  /// Gives less at the end of the file.
  std::string read_text(Index offset, Index nbyte) const;

  /// Its size and the time of its last change, as they are now.
  std::pair<Index, Index> stamp() const;
  /// The same file, whatever has become of its name. The result stays open for all its life.
  InputFile as_it_is_now() const;
  /// A name for a library to open, with nothing in it that the library could take for syntax.
  std::string plain_name() const;

  void close();
  void reopen();

 private:
  InputFile() = default;

  std::filesystem::path path_;
  int descriptor_ = -1;
  Index size_ = 0;
  bool stays_open_ = false;
};

}  // namespace bifrost::detail
