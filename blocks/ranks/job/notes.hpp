#pragma once

#include <bifrost/blocks/ranks/transport/transport.hpp>
#include <bifrost/core/header/value.hpp>
#include <deque>

// Small messages in JSON: between each rank and rank 0, and among the data of a link.
namespace bifrost::detail::ranks {

using Note = Value::Map;

/// Of all notes and their order. Ranks that differ in it do not start.
inline constexpr int protocol_version = 1;

inline constexpr int report_tag = 0;
inline constexpr int order_tag = 1;
inline constexpr int first_link_tag = 2;

class Outbox {
 public:
  explicit Outbox(Transport& transport) : transport_(&transport) {}

  void post(int to, int tag, const Note& note);
  void post(int to, int tag, std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
            Transport::Done done = Transport::Done::when_sent) {
    transfers_.push_back(transport_->send(to, tag, bytes, std::move(owner), done));
  }
  /// Whether all have gone.
  bool is_empty();

 private:
  Transport* transport_;
  std::vector<std::unique_ptr<Transfer>> transfers_;
};

class Inbox {
 public:
  Inbox(Transport& transport, int from, int tag) : transport_(&transport), from_(from), tag_(tag) {}

  /// The next note, if all of it has come.
  std::optional<Note> take();

 private:
  Transport* transport_;
  int from_;
  int tag_;
  std::shared_ptr<std::string> text_;
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace bifrost::detail::ranks
