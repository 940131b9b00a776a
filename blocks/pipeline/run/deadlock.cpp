#include <bifrost/blocks/pipeline/run/deadlock.hpp>

namespace bifrost::detail {
namespace {

struct Wait {
  const Node* waiter;
  const Node* awaited;
  /// Null if the waiter is the reader.
  const Ring* full_ring;
  Index capacity_nbyte;
  Index written_nbyte;
};

// Leaves only the waits that can never end: those for a block that itself is left waiting.
void keep_hopeless(std::vector<Wait>& waits) {
  while (true) {
    const auto hopeful = std::ranges::find_if(waits, [&](const Wait& wait) {
      return std::ranges::find(waits, wait.awaited, &Wait::waiter) == waits.end();
    });
    if (hopeful == waits.end()) return;
    waits.erase(hopeful);
  }
}

}  // namespace

DeadlockBreaker::DeadlockBreaker(const std::vector<std::unique_ptr<Runner>>& runners) {
  if (std::ranges::none_of(runners, [](const auto& runner) { return runner->inputs().size() > 1; }))
    return;
  for (const auto& runner : runners) {
    auto edge = runner->group().front()->inputs.begin();
    for (const Input& input : runner->inputs()) {
      links_.push_back({input.ring(), input.reader_id(), edge++->from, runner->group().back()});
    }
  }
}

void DeadlockBreaker::check() {
  std::vector<Wait> waits;
  for (const Link& link : links_) {
    const RingStatus ring = link.ring.status();
    const auto reader = std::ranges::find(ring.readers, link.reader_id, &ReaderStatus::id);
    if (reader == ring.readers.end()) continue;
    if (reader->starved) {
      waits.push_back({link.reader, link.writer, nullptr, 0, ring.written_nbyte});
    } else if (reader->holds_writer) {
      waits.push_back(
          {link.writer, link.reader, &link.ring, ring.capacity_nbyte, ring.written_nbyte});
    }
  }
  keep_hopeless(waits);

  // The rings were not all seen at one instant, so only a loop that stands still is believed.
  std::vector<Index> written;
  const Wait* smallest = nullptr;
  for (const Wait& wait : waits) {
    written.push_back(wait.written_nbyte);
    if (wait.full_ring != nullptr &&
        (smallest == nullptr || wait.capacity_nbyte < smallest->capacity_nbyte)) {
      smallest = &wait;
    }
  }
  if (smallest != nullptr && written == suspected_) {
    smallest->full_ring->resize(2 * smallest->capacity_nbyte);
    written.clear();
  }
  suspected_ = std::move(written);
}

}  // namespace bifrost::detail
