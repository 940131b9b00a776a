#include <bifrost/blocks/files/io/file_chain.hpp>

namespace bifrost::detail {

void FileChain::append(InputFile file, Index offset) {
  const Index begin = size();
  const Index end = begin + std::max<Index>(0, file.size() - offset);
  parts_.push_back({std::move(file), offset - begin, end});
  if (parts_.size() == 1)
    open_ = {0, 1};
  else
    parts_.back().file.close();
}

void FileChain::append(FileChain other, Index skipped) {
  Index begin = 0;
  for (Part& part : other.parts_) {
    append(std::move(part.file), std::max(begin, skipped) + part.shift);
    begin = part.end;
  }
}

std::size_t FileChain::part_at(Index position) const {
  const auto part = std::ranges::upper_bound(parts_, position, {}, &Part::end);
  return std::min<std::size_t>(part - parts_.begin(), parts_.size() - 1);
}

void FileChain::open_only(Range bytes) {
  std::pair<std::size_t, std::size_t> wanted{};
  if (bytes.size() > 0) wanted = {part_at(bytes.begin), part_at(bytes.end - 1) + 1};
  for (std::size_t i = open_.first; i < open_.second; ++i) {
    if (i < wanted.first || i >= wanted.second) parts_[i].file.close();
  }
  open_ = wanted;
  for (std::size_t i = wanted.first; i < wanted.second; ++i) parts_[i].file.reopen();
}

void FileChain::read(Index position, Index nbyte, std::byte* into) const {
  for (const Index end = position + nbyte; position < end;) {
    const Part& part = parts_[part_at(position)];
    // Past the end, the last file has the error to tell.
    const Index count = (position < part.end ? std::min(end, part.end) : end) - position;
    part.file.read(position + part.shift, count, into);
    position += count;
    into += count;
  }
}

}  // namespace bifrost::detail
