#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/rings/ring.hpp>
#include <bifrost/rings/ring_state.hpp>

namespace bifrost {

Ring::Ring(RingOptions options) : state_(std::make_shared<detail::RingState>()) {
  if (options.space == Space::cuda_managed) {
    detail::fail("ring '{}' cannot be in cuda_managed, which is for arrays: use cuda",
                 options.name);
  }
  if (detail::needs_driver(options.space)) {
    detail::cuda::check_gpu(options.gpu);
    state_->fences.emplace(options.space == Space::cuda);
  }
  state_->options = std::move(options);
}

const RingOptions& Ring::options() const { return state_->options; }

void Ring::resize(Index capacity_nbyte) const {
  {
    const std::lock_guard lock(state_->mutex);
    if (!state_->sequences.empty() && state_->sequences.back()->end == detail::never) {
      detail::raise_to(state_->sequences.back()->wanted_capacity, capacity_nbyte);
    } else {
      state_->first_capacity = std::max(state_->first_capacity, capacity_nbyte);
    }
  }
  state_->signals->room_made.notify();
}

void Ring::cancel() const {
  state_->progress->cancelled = true;
  state_->announce_sequence_event();
}

void Ring::end_stream() const { state_->end_stream(); }

void Ring::make_shareable() const {
  detail::RingState& ring = *state_;
  const std::lock_guard lock(ring.mutex);
  if (ring.guest_area != nullptr) return;
  if (ring.options.space != Space::system)
    detail::fail("ring '{}' is in {}, but only one in system can be shared", ring.options.name,
                 to_string(ring.options.space));
  if (ring.has_writer || std::ranges::any_of(ring.slots, &detail::ReaderSlot::attached))
    detail::fail("ring '{}' must be shared before it has a writer or a reader", ring.options.name);
  ring.progress_memory = detail::SharedMemory(sizeof(detail::RingProgress));
  ring.guest_memory = detail::SharedMemory(sizeof(detail::GuestArea));
  ring.progress_memory.seal(detail::SharedMemory::Access::read);
  ring.guest_memory.seal(detail::SharedMemory::Access::write);
  ring.progress = new (ring.progress_memory.data())
      detail::RingProgress{.cancelled = ring.own_progress.cancelled.load(),
                           .writing_ended = ring.own_progress.writing_ended.load()};
  ring.guest_area = new (ring.guest_memory.data()) detail::GuestArea;
  ring.signals = &ring.guest_area->signals;
}

double RingStatus::fill() const {
  Index most = 0;
  for (const ReaderStatus& reader : readers)
    most = std::max(most, reader.guaranteed ? reader.lag_nbyte : 0);
  return capacity_nbyte <= 0
             ? 0
             : std::min(1.0, static_cast<double>(most) / static_cast<double>(capacity_nbyte));
}

RingStatus Ring::status() const {
  detail::RingState& ring = *state_;
  const std::lock_guard lock(ring.mutex);
  RingStatus status{.name = ring.options.name,
                    .space = ring.options.space,
                    .written_nbyte = ring.progress->head,
                    .nsequence = ring.nsequence};
  const detail::Sequence* latest = ring.sequences.empty() ? nullptr : ring.sequences.back().get();
  if (latest != nullptr && latest->storage) {
    status.capacity_nbyte = latest->storage->capacity();
    status.nringlet = latest->storage->nringlet();
    status.numa_nodes = latest->storage->numa_nodes();
  }
  // A writer that has been asked to grow the ring is about to move.
  const bool settled = latest != nullptr && latest->wanted_capacity <= status.capacity_nbyte;
  for (int id = 0; id < ring.nslot; ++id) {
    const detail::ReaderSlot& slot = ring.slots[id];
    if (!slot.attached) continue;
    const detail::ReaderMarks& marks = *slot.marks;
    const bool reads_open_sequence =
        latest != nullptr && latest->index == slot.sequence_index && latest->end == detail::never;
    const bool lacks_sequence = slot.awaits_sequence && slot.sequence_index >= ring.nsequence &&
                                !ring.progress->writing_ended;
    status.readers.push_back({
        .id = id,
        .guaranteed = slot.guaranteed,
        .lag_nbyte = slot.parked ? 0
                                 : status.written_nbyte -
                                       std::clamp<Index>(marks.position, 0, status.written_nbyte),
        .lost_nbyte = marks.lost_nbyte,
        .lost_nsequence = slot.lost_nsequence,
        .starved = lacks_sequence || (reads_open_sequence && marks.awaited > ring.progress->head),
        .holds_writer = settled && marks.guard < ring.awaited_guard,
        .pid = slot.guest_pid,
    });
  }
  return status;
}

}  // namespace bifrost
