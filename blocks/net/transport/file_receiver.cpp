#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/blocks/net/transport/receiver.hpp>
#include <bifrost/core/host/fail.hpp>
#include <deque>

namespace bifrost::detail::net {
namespace {

constexpr Index buffer_nbyte = 8 * largest_packet_nbyte;

class FileReceiver final : public Receiver {
 public:
  FileReceiver(const CaptureOptions& options, Index start)
      : format_(format_for(options)), offset_(start), position_(start) {
    for (const std::string& path : options.files) {
      const std::string first = files_.emplace_back(path).read_text(0, 4);
      files_.back().close();
      for (const char* magic :
           {"\xD4\xC3\xB2\xA1", "\xA1\xB2\xC3\xD4", "\x4D\x3C\xB2\xA1", "\x0A\x0D\x0D\x0A"}) {
        if (first == magic) fail("{}: it is a pcap recording, so give it as pcap", path);
      }
    }
  }

  std::span<const Bytes> receive(std::chrono::milliseconds /*wait*/) override {
    packets_.clear();
    if (files_.empty()) return {};
    InputFile& file = files_.front();
    file.reopen();
    offset_ = std::min(offset_, file.size());
    buffer_.resize(std::min(buffer_nbyte, file.size() - offset_));
    file.read(offset_, std::ssize(buffer_), buffer_.data());
    const bool is_last = offset_ + std::ssize(buffer_) == file.size();

    // Each packet is looked at together with the start of the next.
    Bytes rest = buffer_;
    while (std::ssize(rest) > (is_last ? 0 : 3 * largest_packet_nbyte)) {
      const Index length = next_length(rest);
      if (length > std::ssize(rest))
        warn("{}: the file ends {} bytes into a packet", file.path().string(), rest.size());
      packets_.push_back(rest.first(std::min(length, std::ssize(rest))));
      rest = rest.subspan(packets_.back().size());
    }
    offset_ += std::ssize(buffer_) - std::ssize(rest);
    position_ = offset_;
    if (is_last) {
      files_.pop_front();
      offset_ = 0;
    }
    return packets_;
  }

  bool is_live() const override { return false; }
  bool has_ended() const override { return files_.empty(); }
  Index position() const override { return position_; }

 private:
  Index length_at(Bytes ahead) const {
    const Index length = format_->length_of(ahead);
    return length <= largest_packet_nbyte ? length : 0;
  }

  bool is_boundary(Bytes ahead, Index offset) const {
    return offset == std::ssize(ahead) ||
           (offset < std::ssize(ahead) && length_at(ahead.subspan(offset)) > 0);
  }

  // What lies before the next packet is passed on as one, to be counted as invalid.
  Index next_length(Bytes ahead) const {
    if (const Index length = length_at(ahead)) {
      if (length >= std::ssize(ahead) || is_boundary(ahead, length)) return length;
      // None follows, so this one may have been cut short, with the next starting inside it.
      for (Index inner = 1; inner < length; ++inner) {
        if (length_at(ahead.subspan(inner)) == length && is_boundary(ahead, inner + length))
          return inner;
      }
      return length;
    }
    Index skipped = 1;
    while (skipped < std::min(std::ssize(ahead), largest_packet_nbyte) &&
           length_at(ahead.subspan(skipped)) == 0)
      ++skipped;
    return skipped;
  }

  std::unique_ptr<PacketFormat> format_;
  std::deque<InputFile> files_;
  Index offset_;
  Index position_;
  Buffer buffer_;
  std::vector<Bytes> packets_;
};

}  // namespace

std::unique_ptr<Receiver> file_receiver(const CaptureOptions& options, Index start) {
  return std::make_unique<FileReceiver>(options, start);
}

}  // namespace bifrost::detail::net
