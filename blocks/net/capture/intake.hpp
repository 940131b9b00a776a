#pragma once

#include <bifrost/blocks/net/transport/receiver.hpp>
#include <deque>
#include <thread>

namespace bifrost::detail::net {

/// A packet in memory of its own.
struct Kept {
  Buffer bytes;
  /// See `Packet`.
  Index memo = -1;
};

/// The line of packets that wait to be placed.
class Intake {
 public:
  void open(std::unique_ptr<Receiver> receiver) { receiver_ = std::move(receiver); }
  bool is_open() const { return receiver_ != nullptr; }

  Receiver& receiver() const { return *receiver_; }

  bool empty() const { return batch_.empty() && kept_.empty(); }
  Bytes front() const { return kept_.empty() ? batch_.front() : Bytes(kept_.front().bytes); }
  Index& front_memo() { return kept_.empty() ? batch_memo_ : kept_.front().memo; }
  void pop() {
    if (!kept_.empty()) return kept_.pop_front();
    batch_ = batch_.subspan(1);
    batch_memo_ = -1;
  }

  /// For an empty line. Returns whether anything came.
  bool refill(std::chrono::milliseconds wait);
  /// What the latest packets took of the kernel's buffer, at least.
  Index batch_nbyte() const;
  /// The bytes of all the packets in the line.
  Index waiting_nbyte() const;
  /// Puts packets at the head of the line.
  void put_back(std::vector<Kept> packets);

  /// Between these calls, a thread of its own keeps the kernel's buffer from filling, and nothing
  /// else may be called. That covers the time in which a pipeline gets ready for a sequence.
  void start_spooling();
  void stop_spooling();

 private:
  void keep_batch();

  std::unique_ptr<Receiver> receiver_;
  /// These come before the batch.
  std::deque<Kept> kept_;
  std::span<const Bytes> batch_;
  Index batch_memo_ = -1;
  std::exception_ptr spooling_error_;
  std::jthread spooler_;
};

}  // namespace bifrost::detail::net
