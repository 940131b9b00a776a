#include <bifrost/core/host/text.hpp>
#include <bifrost/rings/shared/guest.hpp>
#include <bifrost/rings/shared/relay.hpp>
#include <bifrost/rings/writer_state.hpp>

namespace bifrost::detail {
namespace {

bool has_reader(RingState& ring, FunctionRef<bool(const ReaderSlot&)> matches) {
  const std::lock_guard lock(ring.mutex);
  return std::ranges::any_of(
      ring.slots, [&](const ReaderSlot& slot) { return slot.attached && matches(slot); });
}

void await_no_reader(RingState& ring, FunctionRef<bool(const ReaderSlot&)> matches) {
  const Waiting waiting(WaitFor::output);
  while (true) {
    const Index seen = ring.progress->sequence_events;
    ring.throw_if_cancelled();
    if (!has_reader(ring, matches)) return;
    ring.signals->room_made.wait([&] { return ring.progress->sequence_events != seen; });
  }
}

}  // namespace

Relay::Relay(RingWriter& writer, RingReader& guest, Index origin)
    : writer_(*writer.state_),
      guest_(*guest.state_),
      shift_(guest_.sequence->begin + origin - writer_.sequence->begin) {}

bool Relay::fits(Index gulp_nbyte) {
  // The guests of a ring that is shared in its turn need a file of its own.
  if (!guest_.guaranteed || writer_.ring->guest_area != nullptr || writer_.ring->fences)
    return false;
  // One that can be overrun may say what it needs at any time.
  if (has_reader(*writer_.ring, [](const ReaderSlot& slot) { return !slot.guaranteed; }))
    return false;
  await_no_reader(*writer_.ring, [&](const ReaderSlot& slot) {
    return slot.guaranteed && slot.sized_index >= 0 && slot.sized_index < writer_.sequence->index;
  });
  largest_span_ = dynamic_cast<shared::Guest&>(guest_).largest_span();
  return writer_.needed_capacity(gulp_nbyte) <= largest_span_;
}

// How much of the shared ring the readers see at once.
Index Relay::window_for(Index nbyte) const {
  const Index needed = writer_.needed_capacity(nbyte);
  if (needed > largest_span_) {
    fail("its readers now need {}, but ring '{}' has room for {}: set copy", format_bytes(needed),
         guest_.name(), format_bytes(largest_span_));
  }
  return std::max(needed, largest_span_ / 2);
}

void Relay::await_room(Index nbyte) {
  while (true) {
    writer_.ring->throw_if_cancelled();
    const Index largest_read = writer_.sequence->largest_read;
    const Index window = window_for(nbyte);
    const Index required = writer_.frontier + nbyte - window;
    if (writer_.try_to_discard(required)) return;
    // To be woken for each gulp would take a core from those that work.
    const Index spare = std::max<Index>(0, window - nbyte - largest_read);
    writer_.await_guards(required + (largest_read > 0 ? spare * 2 / 3 : 0), [&] {
      return writer_.sequence->largest_read > largest_read ||
             writer_.needed_capacity(nbyte) > window;
    });
  }
}

void Relay::adopt_storage() {
  guest_.refresh_storage();
  if (guest_.storage == adopted_) return;
  adopted_ = guest_.storage;
  auto storage = std::make_shared<Storage>(adopted_->shifted(shift_));
  writer_.storage = storage;
  const std::lock_guard lock(writer_.ring->mutex);
  writer_.sequence->storage.swap(storage);
  ++writer_.ring->progress->storage_generation;
}

Index Relay::pass_on(Index nbyte) {
  await_room(nbyte);
  const Index begin = writer_.frontier;
  const Index window = window_for(nbyte);
  const Index ready = std::min(guest_.written_end() - shift_, begin + window);
  Index wanted_end = begin + nbyte;
  while (wanted_end + nbyte <= ready && writer_.try_to_discard(wanted_end + nbyte - window))
    wanted_end += nbyte;
  const Index kept = std::max(writer_.kept_from, writer_.sequence->begin);
  const Range found = guest_.locate(kept + shift_ - guest_.sequence->begin, wanted_end - kept);
  const Index end = found.end - shift_;
  if (end <= begin) return 0;
  adopt_storage();

  gaps_.clear();
  guest_.collect_gaps({begin + shift_, found.end}, gaps_);
  const SequenceInfo& info = writer_.sequence->info;
  const Index origin = writer_.sequence->begin + shift_ - guest_.sequence->begin;
  for (Gap& gap : gaps_) gap.box.begin[info.frame_axis] -= origin / info.frame_nbyte;
  if (!gaps_.empty()) writer_.record_gaps({begin, end}, gaps_);
  writer_.frontier = writer_.high_water = end;
  writer_.ring->progress->head = end;
  writer_.ring->signals->data_written.notify();
  return end - begin;
}

void Relay::finish() {
  RingState& ring = *writer_.ring;

  writer_.end_sequence();
  if (!adopted_) return;

  while (!writer_.try_to_discard(writer_.frontier)) {
    ring.throw_if_cancelled();
    writer_.await_guards(writer_.frontier, [] { return false; });
  }
  writer_.storage = nullptr;
}

}  // namespace bifrost::detail
