#include <atomic>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/net/capture/capture_logs.hpp>
#include <bifrost/blocks/net/shared_parameters.hpp>
#include <bifrost/blocks/net/transmit/mischief.hpp>
#include <bifrost/blocks/net/transmit/packer.hpp>
#include <bifrost/core/host/fail.hpp>
#include <chrono>
#include <thread>

namespace bifrost {
namespace detail::net {
namespace {

using SteadyClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Index largest_batch_nbyte = 256 << 10;
constexpr Index largest_batch_npacket = 256;
// Paced packets leave in bursts no longer than this.
constexpr Seconds longest_burst{250e-6};
// After a stall, catching up on more than this would flood the receiver.
constexpr Seconds longest_arrears{0.02};
constexpr Seconds announcement_interval{0.25};
constexpr std::chrono::seconds longest_drain{1};

class Transmit final : public SinkBlock {
 public:
  explicit Transmit(const TransmitOptions& options)
      : options_(options), format_(format_for(options)), mischief_(options) {
    if (options.to.empty() == options.file.empty()) fail("give exactly one of to and file");
    if (options.speed && options.packet_rate) fail("give speed or packet_rate, not both");
    if (const auto pace = options.speed ? options.speed : options.packet_rate;
        pace && !(*pace >= 1e-6 && *pace < 1e15))
      fail("{} is {}, but must be a positive number", options.speed ? "speed" : "packet_rate",
           *pace);
    if (!options.to.empty()) sender_ = udp_sender(options);
  }

  std::string type() const override { return "transmit"; }

  Value::Map counters() const override {
    return {{"packets_sent", nsent_.load()},
            {"bytes_sent", nbyte_.load()},
            {"packets_dropped", ndropped_.load()},
            {"packets_withheld", nwithheld_.load()},
            {"nsrc", nsource_.load()}};
  }

  void on_sequence(const Header& input) override {
    packer_.emplace(format_->plan(input), input, ndestination());
    const Index nsource = nsource_ = packer_->nsource();
    if (options_.nsrc.value_or(nsource) != nsource)
      fail("nsrc is {}, but {} makes {} sources of {}", *options_.nsrc, format_->settings().name,
           nsource, input.summary());
    if (!sender_) {
      claim_output(options_.file);
      if (mode() == RunMode::run || !OutputFile::is_stream(options_.file))
        sender_ = file_sender(options_.file);
    }
    publish_log(log_folder() + "type", {{"type", options_.format}});
    packet_rate_ = options_.packet_rate.value_or(0);
    if (options_.speed) {
      const Rational set_seconds = times_of(input, "pacing by speed").step * packer_->set_nframe();
      packet_rate_ = *options_.speed * (packer_->set_npacket() / set_seconds).to_double();
    }
    batch_npacket_ =
        std::clamp<Index>(largest_batch_nbyte / packer_->packet_nbyte(), 1, largest_batch_npacket);
    if (packet_rate_ > 0)
      batch_npacket_ = static_cast<Index>(std::clamp(packet_rate_ * longest_burst.count(), 1.0,
                                                     static_cast<double>(batch_npacket_)));
    started_at_.reset();
    hurried_start_ = SteadyClock::time_point::min();
    announced_at_.reset();
    nwithheld_before_ = nwithheld_;
  }

  void on_data(const ReadGulp& in) override {
    packer_->pack(in, batch_npacket_, [&](std::vector<Outgoing>& batch, Index position) {
      const SteadyClock::time_point now = await_turn(position);
      if (has_given_up_) return;
      if (!announced_at_ ||
          (options_.file.empty() && now - *announced_at_ > announcement_interval)) {
        send_to_all(packer_->sending().announcement);
        announced_at_ = now;
      }
      if (now - logged_at_ > announcement_interval) {
        publish_log(log_folder() + "stats",
                    stats_log({.packets_good = nsent_, .bytes_good = nbyte_}, 0));
        logged_at_ = now;
      }
      mischief_.apply(batch);
      send(batch);
    });
    nwithheld_ = nwithheld_before_ + packer_->nwithheld();
  }

  void on_lost_data(const ReadGulp& in) override { on_data(in); }

  void on_sequence_end() override {
    std::vector<Outgoing> rest;
    mischief_.flush(rest);
    send(rest);
    if (packer_->nleft() > 0) {
      warn("{}: the last {} frames are not sent, because a packet needs {}", name(),
           packer_->nleft(), packer_->set_nframe());
    }
  }

  void on_input_end() override {
    if (packer_) send_to_all(packer_->sending().farewell);
    if (sender_) sender_->finish();
  }

  void on_abort() noexcept override { sender_.reset(); }

 private:
  std::string log_folder() const { return options_.to.empty() ? "disk_writer/" : "udp_transmit/"; }
  Index ndestination() const { return std::max<Index>(1, std::ssize(options_.to)); }

  SteadyClock::time_point await_turn(Index position) {
    const SteadyClock::time_point now = SteadyClock::now();
    if (packet_rate_ == 0 || has_given_up_) return now;
    const auto offset = std::chrono::duration_cast<SteadyClock::duration>(
        Seconds(static_cast<double>(position) / packet_rate_));
    const auto arrears = std::chrono::duration_cast<SteadyClock::duration>(longest_arrears);
    started_at_ = std::max(started_at_.value_or(now - offset), now - offset - arrears);
    // Arrears are made up at twice the pace, so that they do not overflow a small socket buffer.
    const auto slack = std::chrono::duration_cast<SteadyClock::duration>(2 * longest_burst);
    hurried_start_ = std::max(hurried_start_, now - offset / 2 - slack);
    const auto due = std::max(*started_at_ + offset, hurried_start_ + offset / 2);
    if (due > now) {
      const Waiting waiting(WaitFor::output);
      if (!sleep_for(due - now) && options_.file.empty()) drain_until(due);
    }
    return now;
  }

  // After a stop, to hurry would flood the receiver, and to send all at its pace could take long.
  void drain_until(SteadyClock::time_point due) {
    if (!drained_by_) drained_by_ = SteadyClock::now() + longest_drain;
    if (due <= *drained_by_) return std::this_thread::sleep_until(due);
    has_given_up_ = true;
    log(Severity::notice, name() + ": it was stopped, so the rest of its input is not sent");
  }

  void send(std::span<const Outgoing> packets) {
    sender_->send(packets);
    Index nbyte = 0;
    for (const Outgoing& packet : packets) nbyte += static_cast<Index>(packet.size());
    nsent_ += std::ssize(packets);
    nbyte_ += nbyte;
    ndropped_ = mischief_.ndropped();
  }

  void send_to_all(Bytes packet) {
    for (Index i = 0; i < ndestination() && !packet.empty(); ++i)
      sender_->send(std::array{Outgoing{{}, packet, i}});
  }

  TransmitOptions options_;
  std::unique_ptr<PacketFormat> format_;
  Mischief mischief_;
  std::unique_ptr<Sender> sender_;
  std::optional<Packer> packer_;
  double packet_rate_ = 0;
  Index batch_npacket_ = 1;
  std::optional<SteadyClock::time_point> started_at_;
  /// When the sequence would have started, had it all gone at twice the pace.
  SteadyClock::time_point hurried_start_;
  std::optional<SteadyClock::time_point> announced_at_;
  SteadyClock::time_point logged_at_;
  std::optional<SteadyClock::time_point> drained_by_;
  bool has_given_up_ = false;
  Index nwithheld_before_ = 0;
  std::atomic<Index> nsource_ = 0, nsent_ = 0, nbyte_ = 0, ndropped_ = 0, nwithheld_ = 0;
};

Declare<TransmitOptions> transmit_declaration() {
  Declare<TransmitOptions> type("transmit", BlockKind::sink,
                                "Sends a stream as packets, over UDP or to a file.");
  type.required("format", &TransmitOptions::format, "A built-in packet format, or a YAML file")
      .optional("to", &TransmitOptions::to,
                "UDP addresses, as HOST:PORT, which share the sources evenly")
      .optional("file", &TransmitOptions::file,
                "In place of those: a file of packets laid end to end")
      .optional("nsrc", &TransmitOptions::nsrc,
                "The packets for each sequence number; by default as few as fit jumbo frames");
  return declare_format_settings(type)
      .optional("speed", &TransmitOptions::speed, "Pacing, as a multiple of the stream's own rate")
      .optional("packet_rate", &TransmitOptions::packet_rate, "Pacing, in place of that", "1/s")
      .optional("loss", &TransmitOptions::loss,
                "For trying receivers: the share of packets to leave out")
      .optional("reorder", &TransmitOptions::reorder, "And by how many others one may be overtaken",
                "packets")
      .optional("seed", &TransmitOptions::seed, "The same seed loses and delays the same packets")
      .optional("interface", &TransmitOptions::interface, "Where multicast packets leave")
      .optional("ttl", &TransmitOptions::ttl, "How far multicast packets go", "hops")
      .optional("segment", &TransmitOptions::segment, "Give the kernel runs of packets as one");
}

const Registration transmit_registration = transmit_declaration().made_by(transmit_block);

}  // namespace
}  // namespace detail::net

std::unique_ptr<Block> transmit_block(const TransmitOptions& options) {
  return std::make_unique<detail::net::Transmit>(options);
}

}  // namespace bifrost
