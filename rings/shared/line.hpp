#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/descriptor.hpp>
#include <functional>
#include <optional>

namespace bifrost::detail::shared {

/// On the wire: the lengths of the fields as JSON and of the bytes, in 32 bits each, then both.
struct Message {
  Value::Map fields{};
  /// What need not be text.
  std::string bytes{};
  /// Only in one that was received.
  std::vector<Descriptor> files{};

  Index integer(std::string_view key) const { return find(fields, key).as_integer(); }
  bool flag(std::string_view key) const { return find(fields, key) == Value(true); }
};

/// The connection between a guest and the writer's process. The guest asks, and is answered.
class Line {
 public:
  /// `on_lull` is called now and then during a wait, and may throw.
  Line(Descriptor socket, std::function<void()> on_lull);

  // These fail if the other side has gone.
  bool send(const Message& message, const std::vector<int>& files = {});
  std::optional<Message> receive(std::size_t most_nbyte);

  bool has_gone() const { return !await(0, 0); }
  /// From any thread.
  void hang_up() const;
  int peer_pid() const { return peer_pid_; }

 private:
  bool await(short events, int timeout_ms) const;
  bool receive_exactly(void* into, std::size_t nbyte, std::vector<Descriptor>& files);

  Descriptor socket_;
  std::function<void()> on_lull_;
  int peer_pid_;
  /// A child that it forked may hold the socket open after it has gone.
  Descriptor peer_;
};

}  // namespace bifrost::detail::shared
