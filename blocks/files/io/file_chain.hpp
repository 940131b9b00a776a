#pragma once

#include <bifrost/blocks/files/io/file_set.hpp>

namespace bifrost::detail {

/// The later parts of several files, as one run of bytes.
class FileChain {
 public:
  /// Adds the bytes of `file` from `offset` on.
  void append(InputFile file, Index offset = 0);
  /// Adds all but the first `skipped` bytes of another.
  void append(FileChain other, Index skipped = 0);

  Index size() const { return parts_.empty() ? 0 : parts_.back().end; }

  /// Opens the files with those bytes, and closes the others.
  void open_only(Range bytes);
  /// Several threads may call it.
  void read(Index position, Index nbyte, std::byte* into) const;

 private:
  struct Part {
    /// From a position in the chain to one in the file.
    Index shift;
    Index end;
  };

  std::size_t part_at(Index position) const;

  FileSet files_;
  std::vector<Part> parts_;
};

}  // namespace bifrost::detail
