#include <pcap/pcap.h>
#include <poll.h>

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/blocks/net/transport/datagram_finder.hpp>
#include <bifrost/blocks/net/transport/receiver.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <climits>
#include <map>

namespace bifrost::detail::net {
namespace {

using Handle = std::unique_ptr<pcap_t, decltype(&pcap_close)>;
using Kind = DatagramFinder::Kind;

// Room for a run of packets that the kernel passes as one.
constexpr int snapshot_nbyte = largest_packet_nbyte + 256;
constexpr int longest_delay_ms = 10;
constexpr int most_frames_at_once = 64;
constexpr Index batch_nbyte = 128 << 10;

Handle open_recording(const std::string& path) {
  const InputFile readable(path);
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  // By itself, libpcap would take "-" for standard input.
  Handle handle(pcap_open_offline((path == "-" ? "./-" : path).c_str(), error.data()), pcap_close);
  if (!handle) fail("{}: it is not a pcap or pcapng file that can be read: {}", path, error.data());
  return handle;
}

Handle open_interface(const CaptureOptions& options) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  Handle handle(pcap_create(options.sniff.c_str(), error.data()), pcap_close);
  if (!handle) fail("{}: {}", options.sniff, error.data());
  pcap_set_snaplen(handle.get(), snapshot_nbyte);
  pcap_set_promisc(handle.get(), options.sniff == "any" ? 0 : 1);
  pcap_set_timeout(handle.get(), longest_delay_ms);
  pcap_set_buffer_size(handle.get(),
                       static_cast<int>(std::min<Index>(options.socket_nbyte, INT_MAX / 2)));
  if (const int code = pcap_activate(handle.get()); code < 0) {
    fail("{}: cannot read the interface: {}{}", options.sniff, pcap_statustostr(code),
         code == PCAP_ERROR_PERM_DENIED ? "; this takes root, or CAP_NET_RAW" : "");
  }
  if (pcap_setnonblock(handle.get(), 1, error.data()) != 0)
    fail("{}: {}", options.sniff, error.data());
  return handle;
}

class PcapReceiver final : public Receiver {
 public:
  explicit PcapReceiver(const CaptureOptions& options)
      : is_live_(options.pcap.empty()),
        name_(is_live_ ? options.sniff : options.pcap),
        handle_(is_live_ ? open_interface(options) : open_recording(options.pcap)),
        finder_(concerning(name_, [&] { return DatagramFinder(pcap_datalink(handle_.get())); })),
        format_(format_for(options)),
        ports_are_given_(!options.ports.empty()) {
    for (const Index port : options.ports) {
      if (port < 0 || port >= std::ssize(is_wanted_)) fail("there is no port {}", port);
      is_wanted_[port] = true;
    }
    if (!options.filter.empty()) set_filter(options.filter);
  }

  std::span<const Bytes> receive(std::chrono::milliseconds wait) override {
    read_frames();
    if (lengths_.empty() && is_live_ && wait.count() > 0 && is_drained_) {
      pollfd readable{pcap_get_selectable_fd(handle_.get()), POLLIN, 0};
      {
        const Waiting waiting;
        poll(&readable, 1, static_cast<int>(wait.count()));
      }
      read_frames();
    }
    for (const Index port : finder_.take_abandoned(has_ended_)) note_truncated(port);
    packets_.clear();
    Bytes rest = buffer_;
    for (const Index length : lengths_) {
      packets_.push_back(rest.first(length));
      rest = rest.subspan(length);
    }
    return packets_;
  }

  bool is_live() const override { return is_live_; }
  bool has_ended() const override { return has_ended_; }
  std::vector<std::string> addresses() const override {
    return is_live_ ? std::vector{name_} : std::vector<std::string>();
  }

  void count_losses(CaptureStats& stats) override {
    stats.packets_unrelated = nunrelated_;
    stats.packets_truncated = ntruncated_;
    stats.invalid_header += std::exchange(ninvalid_, 0);
    if (pcap_stat counts{}; is_live_ && pcap_stats(handle_.get(), &counts) == 0)
      stats.kernel_drops += static_cast<std::uint32_t>(counts.ps_drop - stats.kernel_drops);
  }

 private:
  void set_filter(const std::string& filter) {
    bpf_program program{};
    const bool set =
        pcap_compile(handle_.get(), &program, filter.c_str(), 1, PCAP_NETMASK_UNKNOWN) == 0 &&
        pcap_setfilter(handle_.get(), &program) == 0;
    pcap_freecode(&program);
    if (!set) fail("the filter '{}': {}", filter, pcap_geterr(handle_.get()));
  }

  void read_frames() {
    buffer_.clear();
    lengths_.clear();
    for (int i = 0; i < most_frames_at_once && std::ssize(buffer_) < batch_nbyte && !has_ended_;
         ++i) {
      pcap_pkthdr* record = nullptr;
      const u_char* frame = nullptr;
      const int result = pcap_next_ex(handle_.get(), &record, &frame);
      is_drained_ = result == 0;
      if (is_drained_) return;
      if (result == 1) {
        accept(finder_.find(std::as_bytes(std::span(frame, record->caplen))));
        continue;
      }
      if (is_live_) fail("{}: {}", name_, pcap_geterr(handle_.get()));
      if (result == PCAP_ERROR)
        warn("{}: the rest cannot be read: {}", name_, pcap_geterr(handle_.get()));
      has_ended_ = true;
    }
  }

  void note_truncated(Index port) {
    ++(port >= 0 && ports_are_given_ && !is_wanted_[port] ? nunrelated_ : ntruncated_);
  }

  bool is_valid(Bytes bytes) const {
    Packet packet;
    const Verdict verdict = format_->decode(bytes, packet);
    return verdict != Verdict::wrong_size && verdict != Verdict::bad_header;
  }

  // A recording on a host that uses UDP_SEGMENT or GRO has whole runs of packets as one datagram.
  Index packet_length(Bytes payload) const {
    const Index length = format_->length_of(payload);
    if (length == 0 || length >= std::ssize(payload) || payload.size() > largest_packet_nbyte)
      return std::ssize(payload);
    for (Index start = 0; start < std::ssize(payload); start += length) {
      if (!is_valid(payload.subspan(start, std::min(length, std::ssize(payload) - start))))
        return std::ssize(payload);
    }
    return length;
  }

  void accept(const DatagramFinder::Found& found) {
    if (found.kind == Kind::truncated) note_truncated(found.port);
    if (found.kind == Kind::unrelated) ++nunrelated_;
    if (found.kind != Kind::datagram) return;
    const Index length = packet_length(found.payload);
    // Unless we are told, the wanted ports are those that carry the format.
    if (!ports_are_given_ && !is_wanted_[found.port] && is_valid(found.payload.first(length))) {
      is_wanted_[found.port] = true;
      nunrelated_ -= nrefused_[found.port];
      ninvalid_ += nrefused_[found.port];
    }
    if (!is_wanted_[found.port]) {
      ++nunrelated_;
      ++nrefused_[found.port];
      return;
    }
    buffer_.insert(buffer_.end(), found.payload.begin(), found.payload.end());
    Index rest = std::ssize(found.payload);
    do {
      lengths_.push_back(std::min(length, rest));
    } while ((rest -= length) > 0);
  }

  bool is_live_;
  std::string name_;
  Handle handle_;
  DatagramFinder finder_;
  std::unique_ptr<PacketFormat> format_;
  bool ports_are_given_;
  std::vector<bool> is_wanted_ = std::vector<bool>(65'536);
  std::map<Index, Index> nrefused_;
  bool has_ended_ = false;
  bool is_drained_ = false;
  Buffer buffer_;
  std::vector<Index> lengths_;
  std::vector<Bytes> packets_;
  Index nunrelated_ = 0;
  Index ntruncated_ = 0;
  Index ninvalid_ = 0;
};

}  // namespace

std::unique_ptr<Receiver> pcap_receiver(const CaptureOptions& options) {
  return std::make_unique<PcapReceiver>(options);
}

}  // namespace bifrost::detail::net
