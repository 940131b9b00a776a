#include <bifrost/blocks/ranks/transport/transport.hpp>
#include <deque>
#include <map>
#include <mutex>

namespace bifrost::detail::ranks {
namespace {

using Copy = std::vector<std::byte>;

struct Mailboxes {
  std::mutex mutex;
  /// By sender, receiver and tag.
  std::map<std::array<int, 3>, std::deque<std::shared_ptr<Copy>>> queues;
};

class LocalTransfer final : public Transfer {
 public:
  explicit LocalTransfer(std::weak_ptr<Copy> awaited = {}) : awaited_(std::move(awaited)) {}
  bool is_done() override { return awaited_.expired(); }

 private:
  std::weak_ptr<Copy> awaited_;
};

class LocalTransport final : public Transport {
 public:
  LocalTransport(std::shared_ptr<Mailboxes> boxes, int rank, int nrank)
      : boxes_(std::move(boxes)), rank_(rank), nrank_(nrank) {}

  int rank() const override { return rank_; }
  int nrank() const override { return nrank_; }

  std::unique_ptr<Transfer> send(int to, int tag, std::span<const std::byte> bytes,
                                 std::shared_ptr<const void> /*owner*/, Done done) override {
    const auto copy = std::make_shared<Copy>(bytes.begin(), bytes.end());
    const std::lock_guard lock(boxes_->mutex);
    boxes_->queues[{rank_, to, tag}].push_back(copy);
    return std::make_unique<LocalTransfer>(done == Done::when_taken ? copy : nullptr);
  }

  std::optional<Index> probe(int from, int tag) override {
    const std::lock_guard lock(boxes_->mutex);
    const auto& queue = boxes_->queues[{from, rank_, tag}];
    return queue.empty() ? std::nullopt : std::optional(std::ssize(*queue.front()));
  }

  std::unique_ptr<Transfer> receive(int from, int tag, std::span<std::byte> bytes,
                                    std::shared_ptr<const void> /*owner*/) override {
    std::unique_lock lock(boxes_->mutex);
    auto& queue = boxes_->queues[{from, rank_, tag}];
    const std::shared_ptr<Copy> copy = queue.front();
    queue.pop_front();
    lock.unlock();
    std::ranges::copy(*copy, bytes.begin());
    return std::make_unique<LocalTransfer>();
  }

 private:
  std::shared_ptr<Mailboxes> boxes_;
  int rank_;
  int nrank_;
};

}  // namespace

std::vector<std::shared_ptr<Transport>> local_transports(int nrank) {
  const auto boxes = std::make_shared<Mailboxes>();
  std::vector<std::shared_ptr<Transport>> all;
  all.reserve(nrank);
  for (int rank = 0; rank < nrank; ++rank)
    all.push_back(std::make_shared<LocalTransport>(boxes, rank, nrank));
  return all;
}

}  // namespace bifrost::detail::ranks
