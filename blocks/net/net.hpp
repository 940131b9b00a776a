#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <optional>
#include <string>
#include <vector>

namespace bifrost {

/// docs/capture.md describes the formats, and what each makes of the options.
struct CaptureOptions {
  /// The name of a built-in format, or a YAML file.
  std::string format{};

  // Exactly one of these four says where the packets come from.

  /// UDP addresses, as "HOST:PORT" or "[IPv6]:PORT". A multicast group is joined.
  std::vector<std::string> listen{};
  /// A pcap or pcapng recording.
  std::string pcap{};
  /// A network interface, to read through libpcap.
  std::string sniff{};
  /// Files of packets laid end to end.
  std::vector<std::string> files{};

  /// How many packets share one sequence number.
  Index nsrc = 1;
  /// The number of the first source, if not the format's usual one.
  std::optional<Index> src0{};
  /// What the packets do not say: the samples a second in one channel, the time of count 0, and
  /// the frequency of channel 0.
  std::optional<double> sample_rate{};
  std::string epoch_utc{};
  std::optional<double> first_mhz{};

  /// How many sequence numbers a packet may lag behind the newest.
  std::optional<Index> window{};
  /// The longest jump in sequence numbers that is filled with zeros. A longer one starts a
  /// sequence.
  std::optional<Index> max_gap{};
  /// Ends the stream after so long without a packet, counted from the first one.
  std::optional<double> idle_timeout_s{};
  /// For libpcap: the destination ports to keep, and a filter in its language.
  std::vector<Index> ports{};
  std::string filter{};
  /// Where to join multicast groups.
  std::string interface{};
  /// What each socket asks of the kernel.
  Index socket_nbyte = Index{256} << 20;
  /// Whether the kernel may hand over runs of packets as one.
  bool gro = true;
  Space space = Space::system;
};

/// Totals since the start. A packet that was received is in exactly one of the `packets_` counts.
struct CaptureStats {
  Index packets_good = 0;
  /// Places that were zeroed and flagged, whether the packet came late or never.
  Index packets_missing = 0;
  Index packets_late = 0;
  Index packets_duplicate = 0;
  /// The sum of the five counts after it.
  Index packets_invalid = 0;
  Index invalid_size = 0;
  Index invalid_header = 0;
  Index invalid_source = 0;
  /// The sender marked it as invalid.
  Index invalid_flag = 0;
  /// Its sequence number or its setup agreed with no run of packets.
  Index invalid_stray = 0;
  /// Part of the protocol, but without samples.
  Index packets_control = 0;
  /// From libpcap: other traffic, and datagrams that were cut short or lacked a fragment.
  Index packets_unrelated = 0;
  Index packets_truncated = 0;
  /// What the kernel had no room for. With GRO, it counts a run of packets once.
  Index kernel_drops = 0;
  /// Sequence numbers that were jumped over between one sequence and the next.
  Index numbers_skipped = 0;
  Index bytes_good = 0;
  Index sequences = 0;
  /// Counted from 0.
  std::vector<Index> silent_sources{};

  /// Works out `packets_invalid`.
  void sum_invalid() {
    packets_invalid = invalid_size + invalid_header + invalid_source + invalid_flag + invalid_stray;
  }
  Value::Map to_map() const;
};

/// Places packets in a stream by their sequence numbers and sources. Its sockets are open from the
/// moment that it is added to a pipeline. These methods are safe from any thread.
class Capture : public SourceBlock {
 public:
  virtual CaptureStats stats() const = 0;
  /// Where it listens, with the ports that the kernel chose for port 0.
  virtual std::vector<std::string> addresses() const = 0;
};

std::unique_ptr<Capture> capture_block(const CaptureOptions& options);

struct TransmitOptions {
  std::string format{};
  /// UDP addresses, which share the sources out evenly, in order.
  std::vector<std::string> to{};
  /// In place of those, a file in which to lay the packets end to end.
  std::string file{};

  /// Into how many packets each sequence number is cut. By default as few as fit a jumbo frame.
  std::optional<Index> nsrc{};
  /// As for capture, which must be given the same.
  std::optional<Index> src0{};
  std::optional<double> sample_rate{};
  std::string epoch_utc{};
  std::optional<double> first_mhz{};

  /// Pacing: as a multiple of the stream's own rate, or in packets a second. With neither, packets
  /// leave as fast as they can.
  std::optional<double> speed{};
  std::optional<double> packet_rate{};
  /// For trying receivers: the share of packets to leave out, and by how many places one may be
  /// overtaken.
  double loss = 0;
  Index reorder = 0;
  Index seed = 1;
  /// For multicast: where packets leave, and how many routers they may pass.
  std::string interface{};
  Index ttl = 1;
  /// Whether the kernel is given runs of packets as one.
  bool segment = true;
};

/// Its counters are `nsrc`, `packets_sent`, `bytes_sent`, `packets_dropped` (by `loss`) and
/// `packets_withheld` (their samples were lost upstream).
std::unique_ptr<Block> transmit_block(const TransmitOptions& options);

}  // namespace bifrost
