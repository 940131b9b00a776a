#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/rings/reader.hpp>
#include <bifrost/rings/ring_state.hpp>
#include <ranges>
#include <utility>

#if defined(__SANITIZE_THREAD__)
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace bifrost {
namespace detail {
namespace {

// An overrunnable reader races with the writer by design, and finds out afterwards.
template <class Copy>
void copy_racing_if([[maybe_unused]] bool racing, const Copy& copy) {
#if defined(__SANITIZE_THREAD__)
  if (racing) AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  copy();
  if (racing) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  copy();
#endif
}

using SequencePointer = std::shared_ptr<Sequence>;

}  // namespace

struct ReaderState {
  struct OpenSpan {
    Index id;
    Range offsets;
    SpanBuffer ghost;
    bool uses_ghost;
    const Storage* storage;
  };

  std::shared_ptr<RingState> ring;
  bool guaranteed;
  ReaderSlot* slot = nullptr;
  SequencePointer sequence;
  std::shared_ptr<Storage> storage;
  Index storage_generation = -1;
  Index frame_nbyte = 1;
  /// What the open sequence was last seen to reach, which saves a look at the writer's cache line.
  Index known_end = 0;
  Index loss_counted_to = 0;
  /// The frames of all sequences before the one that `open_next` should give.
  Index nframe_behind = 0;
  Index skipped_nframe = 0;
  Index next_id = 0;
  std::vector<OpenSpan> open;
  std::vector<SpanBuffer> spare_ghosts;
  /// Memory that open spans still point into after the ring has grown.
  std::vector<std::shared_ptr<Storage>> retired;

  ReaderState(std::shared_ptr<RingState> shared, Guarantee guarantee)
      : ring(std::move(shared)), guaranteed(guarantee == Guarantee::guaranteed) {
    const std::lock_guard lock(ring->mutex);
    slot = std::ranges::find(ring->slots, false, &ReaderSlot::attached);
    if (slot == ring->slots.end()) fail("ring '{}' has {} readers, the most it can", name(), id());
    slot->attached = true;
    slot->guaranteed = guaranteed;
    slot->cancelled = false;
    slot->lost_nbyte = slot->lost_nsequence = slot->awaited = 0;
    ring->nslot = std::max(ring->nslot.load(), id() + 1);
    slot->position = protect(0);
    const SequencePointer first = earliest();
    slot->sequence_index = first ? first->index : ring->nsequence;
    if (!ring->sequences.empty())
      nframe_behind =
          first ? first->nframe_before : ring->sequences.back()->nframe_through(ring->head);
  }

  ~ReaderState() {
    {
      const std::lock_guard lock(ring->mutex);
      slot->attached = slot->parked = slot->awaits_sequence = false;
      slot->guard = never;
    }
    ring->announce_sequence_event();
  }

  const std::string& name() const { return ring->options.name; }
  int id() const { return static_cast<int>(slot - ring->slots.data()); }
  bool cancelled() const { return ring->cancelled || slot->cancelled; }

  void require_sequence() const {
    if (!sequence) fail("ring '{}': the reader has no open sequence", name());
  }

  // Moves the guard to `offset`, or as near as surviving data allow, and returns where it is.
  Index protect(Index offset) const {
    if (!guaranteed) return std::max(offset, ring->oldest.load());
    const Index before = slot->guard.load(std::memory_order_relaxed);
    if (offset == before) return offset;
    slot->guard = offset;
    if (offset < before) {
      ++ring->guard_retreats;
      offset = std::clamp(ring->oldest.load(), offset, before);
      slot->guard = offset;
    }
    ring->room_made.notify();
    return offset;
  }

  Index first_survivor() const { return std::min(ring->oldest.load(), slot->guard.load()); }

  bool survives(const Sequence& candidate) const {
    const Index floor = first_survivor();
    return candidate.end > floor || candidate.begin >= floor;
  }

  // The functions from here to `open_when` need the ring's mutex.
  SequencePointer earliest() const {
    const auto found =
        std::ranges::find_if(ring->sequences, [&](const auto& each) { return survives(*each); });
    return found == ring->sequences.end() ? nullptr : *found;
  }

  SequencePointer upcoming() const {
    if (slot->sequence_index >= ring->nsequence) return nullptr;
    return ring->sequences[std::max<Index>(0, slot->sequence_index - ring->sequences[0]->index)];
  }

  void require_no_span() const {
    if (!open.empty()) fail("ring '{}': release every span before leaving its sequence", name());
  }

  void leave() {
    require_no_span();
    if (!sequence) return;
    nframe_behind = sequence->nframe_through(ring->head);
    slot->sequence_index = std::exchange(sequence, nullptr)->index + 1;
    storage = nullptr;
    if (const SequencePointer next = upcoming()) {
      slot->position = protect(next->begin);
    } else {
      slot->parked = true;
      slot->guard = never;
    }
    ring->announce_sequence_event();
  }

  void enter(SequencePointer chosen) {
    require_no_span();
    sequence = std::move(chosen);
    slot->sequence_index = sequence->index;
    slot->parked = slot->awaits_sequence = false;
    slot->position = protect(sequence->begin);
    storage_generation = -1;
    frame_nbyte = sequence->info.frame_nbyte;
    known_end = sequence->begin;
    loss_counted_to = 0;
    ring->announce_sequence_event();
  }

  bool open_when(FunctionRef<SequencePointer()> choose) {
    while (true) {
      std::unique_lock lock(ring->mutex);
      leave();
      const Index seen = ring->sequence_events;
      slot->awaits_sequence = false;
      if (cancelled()) throw Cancelled();
      if (SequencePointer chosen = choose()) {
        enter(std::move(chosen));
        return true;
      }
      if (ring->writing_ended) return false;
      slot->awaits_sequence = true;
      lock.unlock();
      const Waiting waiting(WaitFor::input);
      ring->data_written.wait([&] { return ring->sequence_events != seen; });
    }
  }

  void open_match(FunctionRef<bool(const Sequence&)> matches, const std::string& description) {
    const std::lock_guard lock(ring->mutex);
    for (const SequencePointer& each : std::views::reverse(ring->sequences)) {
      if (survives(*each) && matches(*each)) return enter(each);
    }
    fail("ring '{}' holds no sequence {}", name(), description);
  }

  Index written_end() const {
    const Index head = ring->head;
    return std::min(head, sequence->end.load());
  }

  // The start of the first frame at or after `offset`.
  Index frame_boundary(Index offset) const {
    return sequence->begin + round_up(offset - sequence->begin, frame_nbyte);
  }

  void count_loss(Range lost) {
    const Index begin = std::max(lost.begin, loss_counted_to);
    if (lost.end <= begin) return;
    slot->lost_nbyte += lost.end - begin;
    loss_counted_to = lost.end;
  }

  void want_span(Index nbyte) const {
    if (nbyte <= sequence->largest_read) return;
    raise_to(sequence->largest_read, nbyte);
    ring->room_made.notify();
  }

  // The guard never passes `head`, beyond which the next sequence may come to lie. So a request
  // that starts in the future follows the writer until it gets there.
  Index guard_request(Index begin) {
    for (const OpenSpan& span : open) begin = std::min(begin, span.offsets.begin);
    while (guaranteed && begin > known_end) {
      known_end = written_end();
      if (begin <= known_end) break;
      protect(known_end);
      if (known_end == sequence->end) return known_end;
      wait_for(known_end + 1);
    }
    return protect(begin);
  }

  void wait_for(Index offset) const {
    const auto is_over = [&] {
      return ring->head >= offset || sequence->end != never || cancelled();
    };
    if (!is_over()) {
      const Waiting waiting(WaitFor::input);
      slot->awaited.store(offset, std::memory_order_relaxed);
      ring->data_written.wait(is_over);
      slot->awaited.store(0, std::memory_order_relaxed);
    }
    if (cancelled()) throw Cancelled();
  }

  void refresh_storage() {
    if (ring->storage_generation == storage_generation) return;
    // Freeing may wait for a GPU, which is not for under the lock.
    const std::shared_ptr<Storage> before = storage;
    const std::lock_guard lock(ring->mutex);
    if (!open.empty()) retired.push_back(storage);
    storage = sequence->storage;
    storage_generation = ring->storage_generation;
  }

  ReadSpan acquire(Index offset, Index nbyte) {
    require_sequence();
    if (offset < 0 || nbyte < 1 || offset > never / 4 || nbyte > never / 4) {
      fail("ring '{}' cannot read {} bytes at offset {}", name(), nbyte, offset);
    }
    if (cancelled()) throw Cancelled();
    const Index wanted = sequence->begin + offset;
    Index floor = guard_request(wanted);
    slot->position.store(wanted, std::memory_order_relaxed);
    if (known_end < wanted + nbyte) {
      want_span(wanted + nbyte - (open.empty() || !guaranteed ? wanted : floor));
      wait_for(wanted + nbyte);
      known_end = written_end();
    }
    const Index end = std::max(wanted, std::min(wanted + nbyte, known_end));
    if (!guaranteed) floor = ring->oldest;
    const Index begin = floor > wanted ? std::min(end, frame_boundary(floor)) : wanted;
    if (begin > wanted) count_loss({wanted, begin});

    ReadSpan span;
    span.offset_ = begin - sequence->begin;
    span.skipped_ = begin - wanted;
    if (begin < end) open_span(span, {begin, end});
    return span;
  }

  void open_span(ReadSpan& span, Range offsets) {
    refresh_storage();
    if (ring->fences) ring->fences->await_written(offsets);
    Rows rows = storage->in_place(offsets.begin, offsets.size());
    OpenSpan record{next_id, offsets, {}, rows.data == nullptr, storage.get()};
    if (record.uses_ghost) {
      if (!spare_ghosts.empty()) {
        record.ghost = std::move(spare_ghosts.back());
        spare_ghosts.pop_back();
      }
      spare_ghosts.reserve(open.size() + spare_ghosts.size() + 1);
      rows = record.ghost.rows(storage->nringlet(), offsets.size(), ring->options.space,
                               ring->options.gpu);
      copy_racing_if(!guaranteed, [&] { storage->read(offsets.begin, offsets.size(), rows); });
    }
    open.push_back(std::move(record));
    span.reader_ = this;
    span.id_ = next_id++;
    span.data_ = rows.data;
    span.size_ = offsets.size();
    span.stride_ = rows.stride;
  }

  void release(Index span_id) noexcept {
    const auto span = std::ranges::find(open, span_id, &OpenSpan::id);
    if (ring->fences) {
      cuda::ignoring_errors([&] {
        if (span->uses_ghost) ring->fences->settle();
        if (guaranteed) ring->fences->note_read(span->offsets);
      });
    }
    if (span->uses_ghost) spare_ghosts.push_back(std::move(span->ghost));
    open.erase(span);
    if (open.empty()) retired.clear();
  }
};

}  // namespace detail

ReadSpan::ReadSpan(ReadSpan&& other) noexcept { *this = std::move(other); }

ReadSpan& ReadSpan::operator=(ReadSpan&& other) noexcept {
  if (this == &other) return *this;
  release();
  reader_ = std::exchange(other.reader_, nullptr);
  id_ = other.id_;
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  stride_ = other.stride_;
  offset_ = other.offset_;
  skipped_ = other.skipped_;
  return *this;
}

void ReadSpan::release() noexcept {
  if (reader_ != nullptr) std::exchange(reader_, nullptr)->release(id_);
  data_ = nullptr;
  size_ = 0;
}

std::shared_ptr<void> ReadSpan::memory() const {
  if (reader_ == nullptr) return nullptr;
  const auto& span = *std::ranges::find(reader_->open, id_, &detail::ReaderState::OpenSpan::id);
  return span.uses_ghost ? span.ghost.memory() : span.storage->memory();
}

Index ReadSpan::overwritten_nbyte() const {
  if (reader_ == nullptr || reader_->guaranteed) return 0;
  if (reader_->ring->fences) synchronize();
  const Index begin = reader_->sequence->begin + offset_;
  // Unlike a plain load, this cannot be moved ahead of the reads that it vouches for.
  const Index oldest = reader_->ring->oldest.fetch_add(0);
  if (oldest <= begin) return 0;
  const Index nbyte = std::min(size_, reader_->frame_boundary(oldest) - begin);
  reader_->count_loss({begin, begin + nbyte});
  return nbyte;
}

Index ReadSpan::copy_to(std::byte* destination, Index destination_stride) const {
  queue_copy_to(destination, destination_stride);
  if (reader_ != nullptr && reader_->ring->fences) synchronize();
  return overwritten_nbyte();
}

void ReadSpan::queue_copy_to(std::byte* destination, Index destination_stride) const {
  if (reader_ == nullptr) return;
  detail::copy_racing_if(!reader_->guaranteed, [&] {
    reader_->storage->copy({data_, stride_}, {destination, destination_stride}, size_);
  });
}

void ReadSpan::collect_gaps(std::vector<Gap>& gaps) const {
  if (reader_ == nullptr) return;
  const detail::Sequence& sequence = *reader_->sequence;
  const Index begin = sequence.begin + offset_;
  if (sequence.gaps_end <= begin) return;
  const SequenceInfo& info = sequence.info;
  const Range frames{offset_ / info.frame_nbyte,
                     detail::divide_up(offset_ + size_, info.frame_nbyte)};
  const std::lock_guard lock(reader_->ring->mutex);
  auto span = std::ranges::partition_point(
      sequence.flagged, [&](const auto& each) { return each.offsets.end <= begin; });
  for (; span != sequence.flagged.end() && span->offsets.begin < begin + size_; ++span) {
    for (const Gap& gap : span->gaps) detail::append_gap(gaps, gap, info.frame_axis, frames);
  }
}

RingReader::RingReader(const Ring& ring, Guarantee guarantee)
    : state_(std::make_unique<detail::ReaderState>(ring.state_, guarantee)) {}
RingReader::RingReader(RingReader&&) noexcept = default;
RingReader& RingReader::operator=(RingReader&&) noexcept = default;
RingReader::~RingReader() = default;

bool RingReader::open_next() {
  return state_->open_when([&] {
    auto next = state_->upcoming();
    const Index nskipped = next ? next->index - state_->slot->sequence_index : 0;
    state_->slot->lost_nsequence += nskipped;
    state_->skipped_nframe = nskipped > 0 ? next->nframe_before - state_->nframe_behind : 0;
    return next;
  });
}

Index RingReader::skipped_nframe() const { return state_->skipped_nframe; }

bool RingReader::open_earliest() {
  return state_->open_when([&] { return state_->earliest(); });
}

bool RingReader::open_latest() {
  const auto& sequences = state_->ring->sequences;
  return state_->open_when([&] { return sequences.empty() ? nullptr : sequences.back(); });
}

void RingReader::open_by_name(std::string_view name) {
  state_->open_match([&](const detail::Sequence& each) { return each.info.name == name; },
                     fmt::format("named '{}'", name));
}

void RingReader::open_by_time_tag(std::uint64_t time_tag) {
  state_->open_match(
      [&](const detail::Sequence& each) {
        return each.info.time_tag && each.info.time_tag <= time_tag;
      },
      fmt::format("with a time tag of {} or less", time_tag));
}

Index RingReader::open_by_time(const Rational& seconds) {
  Index offset = 0;
  const auto holds_time = [&](const detail::Sequence& each) {
    const auto& clock = each.info.clock;
    if (!clock || clock->step <= 0 || seconds < clock->offset) return false;
    offset = detail::checked_product(((seconds - clock->offset) / clock->step).floor(),
                                     each.info.frame_nbyte);
    return offset < each.end - each.begin;
  };
  state_->open_match(holds_time, fmt::format("at time {} s", seconds.to_double()));
  return offset;
}

void RingReader::close_sequence() {
  const std::lock_guard lock(state_->ring->mutex);
  state_->leave();
}

const SequenceInfo& RingReader::sequence() const {
  state_->require_sequence();
  return state_->sequence->info;
}

RingSizes RingReader::writer_sizes() const {
  state_->require_sequence();
  return state_->sequence->writer_sizes;
}

Range RingReader::available() const {
  state_->require_sequence();
  const Index start = state_->sequence->begin;
  const Index first = state_->frame_boundary(std::max(start, state_->first_survivor()));
  const Index end = state_->written_end();
  return {std::min(first, end) - start, end - start};
}

void RingReader::expect(RingSizes sizes, std::optional<Index> frame_nbyte) {
  state_->require_sequence();
  if (frame_nbyte) state_->frame_nbyte = std::max<Index>(1, *frame_nbyte);
  detail::raise_to(state_->sequence->wanted_capacity, sizes.buffer_nbyte);
  state_->want_span(sizes.span_nbyte);
  state_->ring->room_made.notify();
}

ReadSpan RingReader::acquire(Index offset, Index nbyte) { return state_->acquire(offset, nbyte); }

void RingReader::cancel() const {
  state_->slot->cancelled = true;
  state_->ring->announce_sequence_event();
}

int RingReader::id() const { return state_->id(); }

}  // namespace bifrost
