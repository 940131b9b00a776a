#include <bifrost/blocks/net/capture/capture_logs.hpp>
#include <bifrost/blocks/net/capture/reporter.hpp>
#include <bifrost/blocks/net/capture/sorter.hpp>
#include <bifrost/blocks/net/shared_parameters.hpp>
#include <bifrost/blocks/net/transport/address.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <mutex>

namespace bifrost {
namespace detail::net {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

constexpr auto longest_wait = 20ms;
constexpr auto housekeeping_interval = 100ms;
// After this much silence, dumps should have the sets that still lack packets.
constexpr std::chrono::duration<double> longest_lag = 5s;
// After a stop, for packets that the kernel has but does not show yet.
constexpr auto grace = 50ms;
constexpr Index gulp_nbyte = 2 << 20;
constexpr Index gulps_per_second = 10;

const CaptureOptions& checked(const CaptureOptions& options) {
  const auto check = [](const char* name, std::optional<Index> value, Index least, Index most) {
    if (value && (*value < least || *value > most))
      fail("{} is {}, but must be from {} to {}", name, *value, least, most);
  };
  check("window", options.window, 1, 1 << 24);
  check("max_gap", options.max_gap, 0, Index{1} << 40);
  check("socket_nbyte", options.socket_nbyte, 1, Index{1} << 40);
  if (options.idle_timeout_s && !(*options.idle_timeout_s > 0))
    fail("the idle timeout is {} s, but must be positive", *options.idle_timeout_s);
  if (options.space == Space::cuda_managed) fail("a ring cannot be in cuda_managed");

  const bool uses_pcap = !options.pcap.empty() || !options.sniff.empty();
  if (std::ranges::count(std::array{options.listen.empty(), options.pcap.empty(),
                                    options.sniff.empty(), options.files.empty()},
                         false) != 1)
    fail("give exactly one of listen, pcap, sniff and files");
  if (!uses_pcap && (!options.ports.empty() || !options.filter.empty()))
    fail("ports and filter are for pcap and sniff");
  for (const std::string& address : options.listen) std::ignore = Address(address);
  return options;
}

std::unique_ptr<Receiver> receiver_for(const CaptureOptions& options) {
  return !options.pcap.empty() || !options.sniff.empty() ? pcap_receiver(options)
         : options.listen.empty()                        ? file_receiver(options)
                                                         : udp_receiver(options);
}

std::unique_ptr<PacketFormat> readable_format(const CaptureOptions& options) {
  auto format = format_for(options);
  format->check_for_reading();
  return format;
}

class CaptureBlock final : public Capture {
 public:
  explicit CaptureBlock(const CaptureOptions& options)
      : CaptureBlock(options, readable_format(options)) {}

  std::string type() const override { return "capture"; }
  std::optional<Space> output_space() const override { return options_.space; }
  std::vector<std::string> addresses() const override { return addresses_; }

  Value::Map counters() const override {
    const std::lock_guard lock(mutex_);
    const CaptureStats now = current_stats();
    Value::Map map = now.to_map();
    map["lost_npacket"] = lost_npacket(now);
    return map;
  }

  CaptureStats stats() const override {
    const std::lock_guard lock(mutex_);
    return current_stats();
  }

  void on_added() override {
    reporter_.emplace(name());
    // A check must take no port, and no packets, from a pipeline that is running.
    if (mode() != RunMode::check || (options_.listen.empty() && options_.sniff.empty())) {
      intake_.open(receiver_for(options_));
      addresses_ = intake_.receiver().addresses();
      is_receiving_ = true;
    }
    for (const std::string& file : options_.files) protect_input(file);
    for (const std::string& file : {options_.pcap, options_.format}) protect_input(file);
  }

  std::optional<Header> next_sequence() override {
    if (!intake_.is_open()) return std::nullopt;
    while (!sorter_.begin_sequence()) {
      if (is_finished_) {
        keep_house(SteadyClock::now(), true);
        return std::nullopt;
      }
      if (sorter_.sort(1)) await_packets();
    }
    const Window& window = *sorter_.window();
    reporter_->report_sequence(window);
    const Placement& placement = window.placement();
    Index nset = gulp_nbyte / placement.set_nbyte();
    if (const auto seconds = set_duration(window.layout()))
      nset = std::min<Rational>(nset, 1 / (*seconds * gulps_per_second)).floor();
    Header header = window.layout().header;
    header.gulp_nframe = std::max<Index>(1, nset) * placement.nframe();
    for (auto& [log, values] : layout_logs(options_, header, placement))
      publish_log(log_folder_of(options_) + log, std::move(values));
    packet_nbyte_ = placement.source_nbyte();
    publish();
    if (stats_.sequences > 1) settle_loss();
    if (!is_input_over_) intake_.start_spooling();
    has_paused_ = true;
    return header;
  }

  Index lookahead_nframe() const override {
    return lookahead_nset() * sorter_.window()->placement().nframe();
  }
  bool holds_data() const override { return !is_reported_; }

  Index on_data(WriteGulp& out) override {
    intake_.stop_spooling();
    Window& window = *sorter_.window();
    window.attach(out.data().data(), out.nframe());
    const Index nset =
        std::max<Index>(1, out.nframe() / window.placement().nframe() - lookahead_nset());
    while (!window.is_closed() && sorter_.sort(nset)) {
      // What is ready does not wait for a pause in the stream to end.
      if (!await_packets() && window.nready() > 0) break;
    }
    const Index nframe = window.pass_on([&](const Box& box) { out.flag({box}); });
    if (window.is_spent()) reporter_->note_end(window);
    if (window.is_spent() && nframe > 0) reporter_->report_sources(window, stats_);
    publish();
    return nframe;
  }

  void on_abort() noexcept override {
    if (!intake_.is_open()) return;
    is_receiving_ = false;
    try {
      intake_.stop_spooling();
      intake_.receiver().count_losses(stats_);
      publish();
    } catch (const std::exception& error) {
      warn("{}: {}", name(), error.what());
    }
  }

 private:
  CaptureBlock(const CaptureOptions& options, std::unique_ptr<PacketFormat> format)
      : options_(checked(options)), sorter_(std::move(format), options, intake_, stats_) {}

  // These two need the mutex.
  CaptureStats current_stats() const {
    CaptureStats stats = published_;
    // A capture that is held back publishes nothing, and that is just when the kernel drops.
    if (is_receiving_)
      stats.kernel_drops = std::max(stats.kernel_drops, intake_.receiver().ndropped());
    return stats;
  }

  // Drops show as missing only once the capture goes on, and never if that takes a new sequence.
  Index lost_npacket(const CaptureStats& now) const {
    return lost_before_sequence_ + std::max(now.packets_missing - at_sequence_.packets_missing,
                                            now.kernel_drops - at_sequence_.kernel_drops);
  }

  void settle_loss() {
    const std::lock_guard lock(mutex_);
    const CaptureStats now = current_stats();
    lost_before_sequence_ = lost_npacket(now);
    at_sequence_ = now;
  }

  Index lookahead_nset() const { return sorter_.window()->width() + 2; }

  /// For an empty intake. Returns whether there is something to sort.
  bool await_packets() {
    if (!is_input_over_) {
      const bool is_live = intake_.receiver().is_live();
      const bool stopping = stop_token().stop_requested();
      const bool is_draining =
          stopping && (!is_live || (stopped_at_ && SteadyClock::now() - *stopped_at_ > grace));
      const bool came = (is_live || !stopping) && intake_.refill(is_draining ? 0ms : longest_wait);
      if (is_draining) drained_nbyte_ += intake_.batch_nbyte();
      const SteadyClock::time_point now = SteadyClock::now();
      if (came || std::exchange(has_paused_, false)) heard_at_ = now;
      if (stopping && !stopped_at_) stopped_at_ = now;
      if (now - housekept_at_ >= housekeeping_interval) keep_house(now, false);
      const bool is_idle =
          is_live && heard_at_ && options_.idle_timeout_s &&
          now - *heard_at_ > std::chrono::duration<double>(*options_.idle_timeout_s);
      is_input_over_ = is_idle || intake_.receiver().has_ended() ||
                       (is_draining && (!came || drained_nbyte_ > 2 * options_.socket_nbyte *
                                                                      std::ssize(addresses_)));
      if (is_live) sorter_.keep_patience(now);
      if (is_live && !came && has_fallen_silent(now)) sorter_.flush();
      return !intake_.empty();
    }
    if (sorter_.hurry(true)) return true;
    is_finished_ = true;
    sorter_.finish();
    return false;
  }

  bool has_fallen_silent(SteadyClock::time_point now) const {
    if (!heard_at_ || sorter_.window() == nullptr) return false;
    const double set_seconds = set_duration(sorter_.window()->layout()).value_or(0).to_double();
    return now - *heard_at_ > longest_lag + 2s * set_seconds;
  }

  void keep_house(SteadyClock::time_point now, bool at_end) {
    housekept_at_ = now;
    if (at_end) is_receiving_ = false;
    intake_.receiver().count_losses(stats_);
    const Window* window = sorter_.window();
    if (window != nullptr && !at_end && window->nheard() > 0)
      reporter_->report_sources(*window, stats_);
    if (intake_.receiver().is_live() && !at_end)
      reporter_->report_quiet(now - heard_at_.value_or(started_at_), window);
    if (intake_.receiver().is_live() || at_end) reporter_->report_losses(stats_, now, at_end);
    publish();
    publish_log(log_folder_of(options_) + "stats", stats_log(stats_, packet_nbyte_));
    is_reported_ = at_end;
  }

  void publish() {
    stats_.sum_invalid();
    const std::lock_guard lock(mutex_);
    published_ = stats_;
  }

  CaptureOptions options_;
  CaptureStats stats_;
  Intake intake_;
  std::vector<std::string> addresses_;
  Sorter sorter_;
  std::optional<Reporter> reporter_;

  SteadyClock::time_point started_at_ = SteadyClock::now();
  SteadyClock::time_point housekept_at_ = started_at_;
  std::optional<SteadyClock::time_point> heard_at_;
  std::optional<SteadyClock::time_point> stopped_at_;
  Index packet_nbyte_ = 0;
  /// Since a stop. Past what the kernel can have held, the rest came after it.
  Index drained_nbyte_ = 0;
  /// Packets may have been spooled since they were last heard.
  bool has_paused_ = false;
  bool is_input_over_ = false;
  bool is_finished_ = false;
  bool is_reported_ = false;

  std::atomic<bool> is_receiving_ = false;
  mutable std::mutex mutex_;
  CaptureStats published_;
  CaptureStats at_sequence_;
  Index lost_before_sequence_ = 0;
};

using Options = CaptureOptions;

Declare<Options> declaration() {
  Declare<Options> type("capture", BlockKind::source,
                        "Places packets in a stream, and flags those that are missing.");
  type.required("format", &Options::format, "A built-in packet format, or a YAML file")
      .optional("listen", &Options::listen,
                "UDP addresses, as HOST:PORT; a multicast group is joined")
      .optional("pcap", &Options::pcap, "In place of those: a pcap or pcapng file")
      .optional("sniff", &Options::sniff, "Or a network interface, read through libpcap")
      .optional("files", &Options::files, "Or files of packets laid end to end")
      .optional("nsrc", &Options::nsrc, "How many packets share one sequence number");
  return declare_format_settings(type)
      .optional("window", &Options::window,
                "How far a packet may lag; by default 256, or 1 s or 64 MiB if less",
                "sequence numbers")
      .optional("max_gap", &Options::max_gap,
                "The longest jump that is filled with zeros; by default 1 s", "sequence numbers")
      .optional("idle_timeout_s", &Options::idle_timeout_s,
                "End after so long without a packet, once one has come", "s")
      .optional("ports", &Options::ports,
                "For libpcap: the destination ports; by default all that carry the format")
      .optional("filter", &Options::filter, "For libpcap: a filter in its language")
      .optional("interface", &Options::interface, "Where to join multicast groups")
      .optional("socket_nbyte", &Options::socket_nbyte, "What each socket asks of the kernel",
                "bytes")
      .optional("gro", &Options::gro, "Let the kernel hand over runs of packets as one")
      .optional("space", &Options::space, "Where the output ring lies");
}

const Registration registration = declaration().made_by(capture_block);

}  // namespace
}  // namespace detail::net

std::unique_ptr<Capture> capture_block(const CaptureOptions& options) {
  return std::make_unique<detail::net::CaptureBlock>(options);
}

}  // namespace bifrost
