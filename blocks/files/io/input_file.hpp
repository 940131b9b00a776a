#pragma once

#include <bifrost/core/array/shape.hpp>
#include <cstddef>
#include <filesystem>

namespace bifrost::detail {

/// The kernel copies faster between places that lie alike in their cache lines. This gives such a
/// place for a byte of a file, within `alignment_slack` of `memory`.
inline constexpr Index alignment_slack = 64;
inline std::byte* aligned_like(Index offset, std::byte* memory) {
  return memory + ((offset - reinterpret_cast<std::intptr_t>(memory)) & (alignment_slack - 1));
}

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

  /// One that is closed is opened for the occasion.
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
