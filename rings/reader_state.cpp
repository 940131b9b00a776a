#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/rings/reader_state.hpp>

#if defined(__SANITIZE_THREAD__)
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace bifrost::detail {

void copy_racing_if([[maybe_unused]] bool racing, FunctionRef<void()> copy) {
#if defined(__SANITIZE_THREAD__)
  if (racing) AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  copy();
  if (racing) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  copy();
#endif
}

Index offset_at_time(const SequenceInfo& info, const Rational& seconds) {
  return checked_product(((seconds - info.clock->offset) / info.clock->step).floor(),
                         info.frame_nbyte);
}

void ReaderState::throw_if_cancelled() const {
  if (is_cancelled) throw Cancelled();
  if (ring->progress->cancelled || guaranteed != holds_writer()) throw_cut_off();
}

void ReaderState::require_sequence() const {
  if (!sequence) fail("ring '{}': the reader has no open sequence", name());
}

void ReaderState::require_no_span() const {
  if (!open_spans.empty())
    fail("ring '{}': release every span before leaving its sequence", name());
}

bool ReaderState::open(const SequenceChoice& choice) {
  require_no_span();
  while (true) {
    const Index seen = ring->progress->sequence_events;
    if (const Opening result = try_open(choice); result != Opening::not_yet)
      return result == Opening::opened;
    const Waiting waiting(WaitFor::input);
    await_writer([&] { return ring->progress->sequence_events != seen || is_cancelled; });
  }
}

void ReaderState::begin(std::shared_ptr<Sequence> chosen) {
  sequence = std::move(chosen);
  storage_generation = -1;
  frame_nbyte = sequence->info.frame_nbyte;
  known_end = sequence->begin;
  loss_counted_to = 0;
}

Index ReaderState::protect(Index offset) const {
  if (!guaranteed) return std::max(offset, ring->progress->oldest.load());
  const Index before = marks->guard.load(std::memory_order_relaxed);
  if (offset == before) return offset;
  marks->guard = offset;
  if (offset < before) {
    ++ring->signals->guard_retreats;
    offset = std::clamp(ring->progress->oldest.load(), offset, before);
    marks->guard = offset;
  }
  if (offset >= ring->awaited_guard) ring->signals->room_made.notify();
  return offset;
}

Index ReaderState::frame_boundary(Index offset) const {
  return sequence->begin + round_up(offset - sequence->begin, frame_nbyte);
}

void ReaderState::count_loss(Range lost) {
  const Index first = std::max(lost.begin, loss_counted_to);
  if (lost.end <= first) return;
  marks->lost_nbyte += lost.end - first;
  loss_counted_to = lost.end;
}

void ReaderState::wait_for(Index offset) {
  const auto is_over = [&] {
    return ring->progress->head >= offset || cancelled() || sequence_end() != never;
  };
  if (!is_over()) {
    const Waiting waiting(WaitFor::input);
    marks->awaited.store(offset, std::memory_order_relaxed);
    await_writer(is_over);
    marks->awaited.store(0, std::memory_order_relaxed);
  }
  throw_if_cancelled();
}

// The guard never passes `head`, beyond which the next sequence may come to lie. So a request that
// starts in the future follows the writer until it gets there.
Index ReaderState::guard_request(Index begin) {
  for (const OpenSpan& span : open_spans) begin = std::min(begin, span.offsets.begin);
  while (guaranteed && begin > known_end) {
    known_end = written_end();
    if (begin <= known_end) break;
    protect(known_end);
    if (known_end == sequence_end()) return known_end;
    wait_for(known_end + 1);
  }
  return protect(begin);
}

Range ReaderState::locate(Index offset, Index nbyte) {
  require_sequence();
  if (offset < 0 || nbyte < 1 || offset > never / 4 || nbyte > never / 4) {
    fail("ring '{}' cannot read {} bytes at offset {}", name(), nbyte, offset);
  }
  throw_if_cancelled();
  const Index wanted = sequence->begin + offset;
  Index floor = guard_request(wanted);
  marks->position.store(wanted, std::memory_order_relaxed);
  if (known_end < wanted + nbyte) {
    const Index held = wanted + nbyte - (open_spans.empty() || !guaranteed ? wanted : floor);
    if (held > sequence->largest_read) want_span(held);
    wait_for(wanted + nbyte);
    known_end = written_end();
  }
  const Index end = std::max(wanted, std::min(wanted + nbyte, known_end));
  if (!guaranteed) floor = ring->progress->oldest;
  const Index first = floor > wanted ? std::min(end, frame_boundary(floor)) : wanted;
  if (first > wanted) count_loss({wanted, first});
  return {first, end};
}

ReadSpan ReaderState::acquire(Index offset, Index nbyte) {
  const Range found = locate(offset, nbyte);
  ReadSpan span;
  span.offset_ = found.begin - sequence->begin;
  span.skipped_ = span.offset_ - offset;
  if (found.size() > 0) open_span(span, found);
  return span;
}

void ReaderState::refresh_storage() {
  if (ring->progress->storage_generation == storage_generation) return;
  // Freeing may wait for a GPU, which is not for under the lock.
  const std::shared_ptr<Storage> before = storage;
  if (!open_spans.empty()) retired.push_back(storage);
  fetch_storage();
}

void ReaderState::open_span(ReadSpan& span, Range offsets) {
  refresh_storage();
  if (ring->fences) ring->fences->await_written(offsets);
  Rows rows = storage->in_place(offsets.begin, offsets.size());
  OpenSpan record{next_id, offsets, {}, rows.data == nullptr, storage.get()};
  if (record.uses_ghost) {
    if (!spare_ghosts.empty()) {
      record.ghost = std::move(spare_ghosts.back());
      spare_ghosts.pop_back();
    }
    spare_ghosts.reserve(open_spans.size() + spare_ghosts.size() + 1);
    rows = record.ghost.rows(storage->nringlet(), offsets.size(), ring->options.space,
                             ring->options.gpu);
    copy_racing_if(!guaranteed, [&] { storage->read(offsets.begin, offsets.size(), rows); });
  }
  open_spans.push_back(std::move(record));
  span.reader_ = this;
  span.id_ = next_id++;
  span.data_ = rows.data;
  span.size_ = offsets.size();
  span.stride_ = rows.stride;
}

void ReaderState::release(Index span_id) noexcept {
  const auto span = std::ranges::find(open_spans, span_id, &OpenSpan::id);
  if (ring->fences) {
    cuda::ignoring_errors([&] {
      if (span->uses_ghost) ring->fences->settle();
      if (guaranteed) ring->fences->note_read(span->offsets);
    });
  }
  if (span->uses_ghost) spare_ghosts.push_back(std::move(span->ghost));
  open_spans.erase(span);
  if (open_spans.empty()) retired.clear();
}

}  // namespace bifrost::detail
