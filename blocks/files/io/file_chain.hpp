#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <deque>

namespace bifrost::detail {

/// The later parts of several files, as one run of bytes.
class FileChain {
 public:
  /// Adds the bytes of `file` from `offset` on.
  void append(InputFile file, Index offset = 0);
  /// Adds all but the first `skipped` bytes of another.
  void append(FileChain other, Index skipped = 0);

  Index size() const { return parts_.empty() ? 0 : parts_.back().end; }
  const InputFile& file_at(Index position) const { return parts_[part_at(position)].file; }

  /// Opens the files with those bytes, and closes the others.
  void open_only(Range bytes);
  /// Several threads may call it, for bytes that are open.
  void read(Index position, Index nbyte, std::byte* into) const;

 private:
  struct Part {
    InputFile file;
    /// From a position in the chain to one in the file.
    Index shift;
    Index end;
  };

  std::size_t part_at(Index position) const;

  std::deque<Part> parts_;
  /// The parts outside this are closed.
  std::pair<std::size_t, std::size_t> open_{};
};

}  // namespace bifrost::detail
