#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <deque>
#include <vector>

namespace bifrost::detail {

/// The files behind one recording, of which few are open however many a read spans.
class FileSet {
 public:
  static constexpr std::size_t most_open = 32;

  /// Returns its number. All but the first are closed until they are needed.
  std::size_t add(InputFile file);
  std::size_t size() const { return files_.size(); }
  const InputFile& operator[](std::size_t number) const { return files_[number]; }
  InputFile take(std::size_t number) { return std::move(files_[number]); }

  /// Opens the first of those, and closes all others. Any file can still be read.
  void keep_open(std::vector<std::size_t> numbers);
  void keep_open(std::size_t first, std::size_t end);

 private:
  std::deque<InputFile> files_;
  std::vector<std::size_t> open_;
};

}  // namespace bifrost::detail
