#include <algorithm>
#include <bifrost/blocks/net/formats/spead_heaps.hpp>

namespace bifrost::detail::net::spead {
namespace {

// More than a capture holds back before it starts a sequence.
constexpr std::size_t most_remembered = 1 << 16;
constexpr std::size_t most_items = 64;

Range samples_of(const View& view) {
  if (!view.has_descriptors) return {0, view.heap_nbyte};
  Range samples{view.heap_nbyte, view.heap_nbyte};
  for (Index i = 0; i < view.nitem(); ++i) {
    const Item item = view.item(i);
    const auto address = static_cast<Index>(item.value);
    if (item.is_immediate) continue;
    if (item.id > stream_control_id) samples.begin = std::min(samples.begin, address);
    if (item.id == descriptor_id && address > samples.begin)
      samples.end = std::min(samples.end, address);
  }
  return samples;
}

}  // namespace

void Heaps::remember(const View& view) {
  const Bytes pointers = view.pointers.first(std::min(view.pointers.size(), 8 * most_items));
  if (firsts_
          .insert_or_assign(
              view.heap,
              First{view.heap_nbyte, samples_of(view), {pointers.begin(), pointers.end()}})
          .second)
    order_.push_back(view.heap);
  if (order_.size() <= most_remembered) return;
  firsts_.erase(order_.front());
  order_.pop_front();
}

const Heaps::First* Heaps::first_of(const View& view) const {
  const auto found = firsts_.find(view.heap);
  return found != firsts_.end() && found->second.heap_nbyte == view.heap_nbyte ? &found->second
                                                                               : nullptr;
}

void Heaps::lend_items(View& view) const {
  if (const First* first = first_of(view)) view.pointers = first->pointers;
}

bool Heaps::find_samples(const View& view, Packet& packet) const {
  const First* first = first_of(view);
  const Range samples = first != nullptr ? first->samples : Range{0, view.heap_nbyte};
  const Range own{std::max(samples.begin, view.offset),
                  std::min(samples.end, view.offset + std::ssize(view.payload))};
  if (own.begin >= own.end) return false;
  packet.payload = view.payload.subspan(own.begin - view.offset, own.size());
  packet.offset = own.begin - samples.begin;
  packet.whole_nbyte = samples.size();
  return true;
}

void Heaps::skip(Word heap) {
  if (!skipped_.empty() && heap == skipped_.back()) return;
  // Those above it are of a run before a restart.
  while (!skipped_.empty() && skipped_.back() >= heap) skipped_.pop_back();
  if (skipped_.empty()) nskipped_earlier_ = 0;
  skipped_.push_back(heap);
  if (skipped_.size() <= most_remembered) return;
  skipped_.pop_front();
  ++nskipped_earlier_;
}

Index Heaps::nskipped_before(Word heap) const {
  const Index count = std::ranges::lower_bound(skipped_, heap) - skipped_.begin();
  return count == 0 ? 0 : nskipped_earlier_ + count;
}

}  // namespace bifrost::detail::net::spead
