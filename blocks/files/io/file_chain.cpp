#include <bifrost/blocks/files/io/file_chain.hpp>

namespace bifrost::detail {

void FileChain::append(InputFile file, Index offset) {
  const Index begin = size();
  const Index end = begin + std::max<Index>(0, file.size() - offset);
  parts_.push_back({offset - begin, end});
  files_.add(std::move(file));
}

void FileChain::append(FileChain other, Index skipped) {
  Index begin = 0;
  for (std::size_t i = 0; i < other.parts_.size(); ++i) {
    const Part& part = other.parts_[i];
    append(other.files_.take(i), std::max(begin, skipped) + part.shift);
    begin = part.end;
  }
}

std::size_t FileChain::part_at(Index position) const {
  const auto part = std::ranges::upper_bound(parts_, position, {}, &Part::end);
  return std::min<std::size_t>(part - parts_.begin(), parts_.size() - 1);
}

void FileChain::open_only(Range bytes) {
  if (bytes.size() <= 0) return files_.keep_open({});
  files_.keep_open(part_at(bytes.begin), part_at(bytes.end - 1) + 1);
}

void FileChain::read(Index position, Index nbyte, std::byte* into) const {
  for (const Index end = position + nbyte; position < end;) {
    const std::size_t number = part_at(position);
    const Part& part = parts_[number];
    // Past the end, the last file has the error to tell.
    const Index count = (position < part.end ? std::min(end, part.end) : end) - position;
    files_[number].read(position + part.shift, count, into);
    position += count;
    into += count;
  }
}

}  // namespace bifrost::detail
