#pragma once

#include <bifrost/core/array/shape.hpp>
#include <filesystem>
#include <span>
#include <vector>

namespace bifrost::detail {

/// A file that is written under a temporary name, and gets its own only when it is committed.
/// Otherwise it is removed, and whatever had the name is untouched.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Whether `path` is a device or a pipe, which is written directly.
  static bool is_stream(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  /// For a library that does its own writing.
  int descriptor() const { return descriptor_; }

  void write(const std::byte* data, Index nbyte);
  void write(std::string_view text) {
    write(reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  }
  void overwrite(Index offset, std::string_view text);

  /// Hands the contents to the kernel, which keeps them even if we are killed.
  void flush();
  /// The same, with a text after them that the next write replaces.
  void flush_with_tail(std::string_view text);
  /// Throws if the disk has no room for so much more, for a library that would not survive that.
  void reserve(Index nbyte);
  /// Waits until the contents are on disk.
  void sync();
  void commit();
  /// Gives what there is its name, and goes on under that.
  void publish();
  /// Leaves what there is under the temporary name, and returns that.
  std::filesystem::path keep_draft() noexcept;

 private:
  [[noreturn]] void fail_with(std::string_view action) const;
  void write_through(const std::byte* data, Index nbyte);

  std::filesystem::path path_;
  /// Where links lead.
  std::filesystem::path target_;
  /// Empty for a stream, and once committed.
  std::filesystem::path draft_;
  int descriptor_ = -1;
  std::vector<std::byte> buffer_;
  Index written_ = 0;
  Index written_back_ = 0;
  bool synced_ = false;
  bool has_failed_ = false;
  bool has_reserved_ = false;
};

}  // namespace bifrost::detail
