#pragma once

#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/rings/ring_state.hpp>
#include <bifrost/rings/writer.hpp>
#include <utility>

namespace bifrost::detail {

struct WriterState {
  // Empty sequences take no room in the ring, so their number needs a limit of its own.
  static constexpr Index max_nsequence = 4096;
  static constexpr Index sequence_alignment = 64;
  static constexpr Index default_nspan = 4;
  // Guests cannot make a ring grow, so it must have room for what a pipeline behind them asks.
  static constexpr Index least_shared_nspan = 5;

  struct OpenSpan {
    Index id;
    Range offsets;
    Rows rows;
    bool in_place;
    /// Unlike a copy of the pointer, this costs nothing. What it points to outlives the span.
    const Storage* storage;
    std::shared_ptr<std::byte> ghost;
  };

  std::shared_ptr<RingState> ring;
  std::shared_ptr<Sequence> sequence;
  std::shared_ptr<Storage> storage;
  /// Where the present storage's contents begin. Unlike the ring's `oldest`, it moves only once
  /// the readers have made room.
  Index kept_from = 0;
  Index frontier = 0;
  Index high_water = 0;
  Index known_guard = 0;
  Index known_retreats = -1;
  Index next_id = 0;
  std::vector<OpenSpan> open;
  SpanBuffer ghost;
  /// Memory that open spans still point into after the ring has grown.
  std::vector<std::pair<std::shared_ptr<Storage>, SpanBuffer>> retired;

  explicit WriterState(std::shared_ptr<RingState> shared) : ring(std::move(shared)) {
    const std::lock_guard lock(ring->mutex);
    if (std::exchange(ring->has_writer, true)) fail("ring '{}' already has a writer", name());
  }

  ~WriterState() { ring->end_stream(); }

  const std::string& name() const { return ring->options.name; }
  Index expected_nbyte() const { return sequence->writer_sizes.span_nbyte; }
  Index capacity() const { return storage ? storage->capacity() : 0; }

  void require_sequence() const {
    if (!sequence) fail("ring '{}' has no open sequence", name());
  }

  // A reader must be able to wait for its largest span while this one is being filled.
  Index needed_capacity(Index nbyte) const {
    const Index outstanding = nbyte + (open.empty() ? 0 : frontier - open.front().offsets.begin);
    return std::max(sequence->wanted_capacity.load(), sequence->largest_read + outstanding);
  }

  Index planned_capacity(Index nbyte) const {
    const Index needed = needed_capacity(nbyte);
    if (storage && needed <= capacity()) return capacity();
    const Index unsized =
        sequence->wanted_capacity == 0 ? checked_product(nbyte, default_nspan) : 1;
    return Storage::rounded_capacity(std::max({needed, unsized, Index{1}}), sequence->info.nringlet,
                                     ring->options);
  }

  void grow(Index nbyte) {
    auto larger = std::make_shared<Storage>(planned_capacity(nbyte), sequence->info.nringlet,
                                            ring->options, ring->guest_area != nullptr);
    if (ring->fences) {
      ring->fences->await_written({kept_from, high_water});
      ring->fences->settle();
    }
    if (storage) {
      larger->copy_from(*storage,
                        {kept_from, open.empty() ? high_water : ring->progress->head.load()});
    }
    // The events of the old contents say nothing of this copy.
    if (ring->fences) synchronize();
    // Freeing may wait for a GPU, which is not for under the lock.
    const std::shared_ptr<Storage> smaller = storage;
    if (!open.empty()) retired.emplace_back(storage, std::exchange(ghost, {}));
    for (OpenSpan& span : open) span.in_place = false;
    const std::lock_guard lock(ring->mutex);
    forget_old_sequences();
    for (const auto& each : ring->sequences) {
      if (each == sequence || (storage && each->storage == storage)) each->storage = larger;
    }
    storage = std::move(larger);
    ++ring->progress->storage_generation;
  }

  Index earliest_needed_sequence(bool guaranteed_only) const {
    Index earliest = ring->nsequence;
    for (const ReaderSlot& slot : ring->slots) {
      if (slot.attached && (slot.guaranteed || !guaranteed_only)) {
        earliest = std::min(earliest, slot.sequence_index);
      }
    }
    return earliest;
  }

  void forget_old_sequences() const {
    const Index wanted = earliest_needed_sequence(false);
    const Index promised = earliest_needed_sequence(true);
    while (ring->sequences.size() > 1) {
      const Sequence& first = *ring->sequences.front();
      const bool overwritten = first.end <= ring->progress->oldest &&
                               first.begin < ring->progress->oldest && first.index < wanted;
      const bool crowded = std::ssize(ring->sequences) > max_nsequence && first.index < promised;
      if (!overwritten && !crowded) break;
      ring->sequences.pop_front();
    }
  }

  bool guards_allow(Index required) {
    const Index retreats = ring->signals->guard_retreats;
    if (known_guard < required || retreats != known_retreats) {
      known_retreats = retreats;
      known_guard = ring->lowest_guard();
    }
    return known_guard >= required;
  }

  /// Gives up what lies before that offset, unless a reader still needs it.
  bool try_to_discard(Index required) {
    if (!guards_allow(required)) return false;
    // Published before the second look, so a reader that arrives now either sees it or is seen.
    if (required > ring->progress->oldest.load(std::memory_order_relaxed))
      ring->progress->oldest.exchange(required);
    if (!guards_allow(required)) return false;
    // A reader that left because of a cancellation may have a transfer under way.
    ring->throw_if_cancelled();
    kept_from = std::max(kept_from, required);
    if (ring->fences) ring->fences->await_unused(required);
    return true;
  }

  template <class Condition>
  void await_guards(Index required, const Condition& or_else) {
    const Waiting waiting(WaitFor::output);
    ring->awaited_guard = required;
    ring->signals->room_made.wait(
        [&] { return guards_allow(required) || ring->progress->cancelled || or_else(); });
    ring->awaited_guard.store(0, std::memory_order_relaxed);
  }

  bool make_room(Index nbyte, bool may_wait) {
    while (true) {
      ring->throw_if_cancelled();
      if (!storage || needed_capacity(nbyte) > capacity()) grow(nbyte);
      const Index required = frontier + nbyte - capacity();
      if (try_to_discard(required)) return true;
      if (!may_wait) return false;
      await_guards(required, [&] { return needed_capacity(nbyte) > capacity(); });
    }
  }

  bool prepare(Index nbyte, bool may_wait) {
    require_sequence();
    if (nbyte < 0 || nbyte > never / 4) fail("ring '{}' cannot reserve {} bytes", name(), nbyte);
    return make_room(nbyte, may_wait);
  }

  WriteSpan open_span(Index nbyte) {
    Rows rows = storage->in_place(frontier, nbyte);
    const bool in_place = rows.data != nullptr;
    if (!in_place) {
      rows = ghost.rows(storage->nringlet(), nbyte, ring->options.space, ring->options.gpu);
      if (ring->fences) ring->fences->settle();
      storage->read(frontier, std::min(nbyte, high_water - frontier), rows);
    }
    open.push_back({next_id,
                    {frontier, frontier + nbyte},
                    rows,
                    in_place,
                    storage.get(),
                    in_place ? nullptr : ghost.memory()});
    WriteSpan span;
    span.writer_ = this;
    span.id_ = next_id++;
    span.data_ = rows.data;
    span.size_ = nbyte;
    span.stride_ = rows.stride;
    span.offset_ = frontier - sequence->begin;
    frontier += nbyte;
    high_water = std::max(high_water, frontier);
    return span;
  }

  void record_gaps(Range offsets, std::span<const Gap> gaps) const {
    const SequenceInfo& info = sequence->info;
    const Range frames{(offsets.begin - sequence->begin) / info.frame_nbyte,
                       divide_up(offsets.end - sequence->begin, info.frame_nbyte)};
    std::vector<Gap> kept;
    for (const Gap& gap : gaps) append_gap(kept, gap, info.frame_axis, frames);
    if (kept.empty()) return;
    const std::lock_guard lock(ring->mutex);
    while (!sequence->flagged.empty() && sequence->flagged.front().offsets.end <= kept_from) {
      sequence->flagged.pop_front();
    }
    sequence->flagged.push_back({offsets, std::move(kept)});
    ring->progress->gaps_end = offsets.end;
  }

  void commit(Index id, Index nbyte, std::span<const Gap> gaps) {
    if (open.empty() || open.front().id != id) {
      fail("ring '{}': spans must commit in the order in which they were reserved", name());
    }
    const OpenSpan span = open.front();
    if (nbyte < 0 || nbyte > span.offsets.size()) {
      fail("ring '{}': cannot commit {} bytes of a span of {}", name(), nbyte, span.offsets.size());
    }
    const Index end = span.offsets.begin + nbyte;
    if (end != span.offsets.end) {
      if (open.size() > 1) fail("ring '{}': only the newest span may commit less", name());
      frontier = end;
    }
    if (!span.in_place) {
      if (ring->fences) ring->fences->settle();
      storage->write(span.offsets.begin, span.offsets.size(), span.rows);
    }
    if (ring->fences) ring->fences->note_written({span.offsets.begin, end});
    if (!gaps.empty() && nbyte > 0) record_gaps({span.offsets.begin, end}, gaps);
    open.erase(open.begin());
    if (open.empty()) retired.clear();
    ring->progress->head = end;
    ring->signals->data_written.notify();
  }

  void abandon(Index id) {
    const auto span = std::ranges::find(open, id, &OpenSpan::id);
    if (span == open.end()) return;
    frontier = span->offsets.begin;
    open.erase(span, open.end());
  }

  void end_sequence() {
    if (!sequence) return;
    if (!open.empty()) fail("ring '{}': a sequence cannot end while a span is open", name());
    {
      const std::lock_guard lock(ring->mutex);
      std::exchange(sequence, nullptr)->end = frontier;
      forget_old_sequences();
    }
    ring->announce_sequence_event();
  }

  void wait_for_slow_readers() const {
    while (true) {
      const Index seen = ring->progress->sequence_events;
      ring->throw_if_cancelled();
      {
        const std::lock_guard lock(ring->mutex);
        if (ring->nsequence - earliest_needed_sequence(true) < max_nsequence) return;
      }
      const Waiting waiting(WaitFor::output);
      ring->signals->room_made.wait([&] { return ring->progress->sequence_events != seen; });
    }
  }

  void begin_sequence(SequenceInfo info, RingSizes sizes) {
    if (info.nringlet < 1 || info.frame_nbyte < 1) {
      fail("ring '{}': a sequence cannot have {} ringlets and frames of {} bytes", name(),
           info.nringlet, info.frame_nbyte);
    }
    end_sequence();
    wait_for_slow_readers();
    frontier = round_up(frontier, sequence_alignment);
    high_water = std::max(high_water, frontier);
    if (storage && storage->nringlet() != info.nringlet) {
      storage = nullptr;
      kept_from = high_water = frontier;
    }
    sequence = std::make_shared<Sequence>();
    sequence->writer_sizes = sizes;
    sequence->info = std::move(info);
    sequence->begin = frontier;
    sequence->storage = storage;
    {
      const std::lock_guard lock(ring->mutex);
      Index wanted = std::max(std::exchange(ring->first_capacity, 0), sizes.buffer_nbyte);
      if (!ring->sequences.empty() &&
          ring->sequences.back()->info.nringlet == sequence->info.nringlet) {
        wanted = std::max(wanted, ring->sequences.back()->wanted_capacity.load());
      }
      if (ring->guest_area != nullptr) {
        wanted = std::max(wanted, checked_product(sizes.span_nbyte, least_shared_nspan));
        if (const Sequence* last = ring->sequences.empty() ? nullptr : ring->sequences.back().get())
          wanted = std::max(wanted,
                            last->wanted_capacity * last->info.nringlet / sequence->info.nringlet);
      }
      sequence->wanted_capacity = wanted;
      if (!ring->sequences.empty())
        sequence->nframe_before = ring->sequences.back()->nframe_through(ring->progress->head);
      sequence->index = ring->nsequence++;
      ring->sequences.push_back(sequence);
      ring->progress->head = frontier;
      for (ReaderSlot& slot : ring->slots) {
        if (!std::exchange(slot.parked, false)) continue;
        ReaderMarks& marks = *slot.marks;
        marks.position = frontier;
        if (slot.guaranteed) marks.guard = frontier;
      }
      ++ring->signals->guard_retreats;
    }
    ring->announce_sequence_event();
  }
};

}  // namespace bifrost::detail
