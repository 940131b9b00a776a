#include <bifrost/blocks/files/io/file_set.hpp>
#include <numeric>

namespace bifrost::detail {

std::size_t FileSet::add(InputFile file) {
  if (files_.empty()) {
    open_ = {0};
  } else {
    file.close();
  }
  files_.push_back(std::move(file));
  return files_.size() - 1;
}

void FileSet::keep_open(std::vector<std::size_t> numbers) {
  numbers.resize(std::min(numbers.size(), most_open));
  for (const std::size_t number : open_) {
    if (std::ranges::count(numbers, number) == 0) files_[number].close();
  }
  open_ = std::move(numbers);
  for (const std::size_t number : open_) files_[number].reopen();
}

void FileSet::keep_open(std::size_t first, std::size_t end) {
  if (open_.size() == 1 && open_[0] == first && end == first + 1) return files_[first].reopen();
  std::vector<std::size_t> numbers(std::min(end - first, most_open));
  std::iota(numbers.begin(), numbers.end(), first);
  keep_open(std::move(numbers));
}

}  // namespace bifrost::detail
