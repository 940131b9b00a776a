#pragma once

#include <bifrost/blocks/net/net.hpp>
#include <bifrost/blocks/net/packet_format.hpp>
#include <chrono>

namespace bifrost::detail::net {

/// Where packets come from.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// Some packets, in the order in which they came, or none after waiting that long. They last
  /// until the next call.
  virtual std::span<const Bytes> receive(std::chrono::milliseconds wait) = 0;
  /// Whether packets come at their own pace, and are lost if they are not taken.
  virtual bool is_live() const = 0;
  virtual bool has_ended() const { return false; }
  /// Sets the counts of what never reached `receive`.
  virtual void count_losses(CaptureStats& /*stats*/) {}
  /// The kernel's drops, if it can tell them to any thread.
  virtual Index ndropped() { return 0; }
  virtual std::vector<std::string> addresses() const { return {}; }
  /// In a file of packets: where the next call starts.
  virtual Index position() const { return 0; }
};

std::unique_ptr<Receiver> udp_receiver(const CaptureOptions& options);
std::unique_ptr<Receiver> pcap_receiver(const CaptureOptions& options);
/// From that byte of the first file.
std::unique_ptr<Receiver> file_receiver(const CaptureOptions& options, Index start = 0);
/// From a bound socket that stays the caller's.
std::unique_ptr<Receiver> udp_receiver(int socket);

}  // namespace bifrost::detail::net
