#pragma once

#include <bifrost/blocks/net/bytes.hpp>
#include <bifrost/blocks/net/net.hpp>
#include <filesystem>

namespace bifrost::detail::net {

/// A packet in two pieces, so that samples can leave straight from a ring.
struct Outgoing {
  Bytes header{};
  Bytes payload{};
  /// Which of the addresses it is for.
  Index destination = 0;

  std::size_t size() const { return header.size() + payload.size(); }
};

/// Where packets go.
class Sender {
 public:
  virtual ~Sender() = default;
  virtual void send(std::span<const Outgoing> packets) = 0;
  virtual void finish() {}
};

std::unique_ptr<Sender> udp_sender(const TransmitOptions& options);
/// Through a connected socket that stays the caller's.
std::unique_ptr<Sender> udp_sender(int socket);
std::unique_ptr<Sender> file_sender(const std::filesystem::path& file);

}  // namespace bifrost::detail::net
