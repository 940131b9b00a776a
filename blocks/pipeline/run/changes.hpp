#pragma once

#include <atomic>
#include <bifrost/blocks/pipeline/block.hpp>
#include <list>
#include <mutex>

namespace bifrost::detail {

/// The changes that wait for a block's next gulp. Each is answered exactly once.
class Changes {
 public:
  void attach(Block& block);
  bool is_possible() const { return !block_->live_.empty(); }

  // From any thread.
  Value::Map values() const;
  void request(const ChangeRequest& request, ChangeReply reply);
  void withdraw_overdue();
  /// Withdraws all, now and later.
  void close();

  bool is_waiting() const { return is_waiting_.load(std::memory_order_relaxed); }

  /// From the block's thread, before it works on that frame.
  void apply(const Header& header, Index frame) {
    if (is_waiting()) apply_waiting(header, frame);
  }

 private:
  struct Pending {
    Value::Map values;
    std::vector<std::function<void()>> swaps;
    std::chrono::steady_clock::time_point deadline;
    ChangeReply reply;
  };

  Pending read(const ChangeRequest& request) const;
  void apply_waiting(const Header& header, Index frame);
  Value::Map show() const;
  std::list<Pending> take(std::chrono::steady_clock::time_point due_by);

  Block* block_ = nullptr;
  std::atomic<bool> is_waiting_ = false;
  mutable std::mutex mutex_;
  std::list<Pending> waiting_;
  Value::Map values_;
  bool is_closed_ = false;
};

}  // namespace bifrost::detail
