#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/rings/local_reader.hpp>
#include <ranges>
#include <utility>

namespace bifrost::detail {
namespace {

using By = SequenceChoice::By;

bool is_chosen(const Sequence& sequence, const SequenceChoice& choice) {
  const SequenceInfo& info = sequence.info;
  if (choice.by == By::name) return info.name == choice.name;
  if (choice.by == By::time_tag) return info.time_tag && info.time_tag <= choice.time_tag;
  return info.clock && info.clock->step > 0 && choice.seconds >= info.clock->offset &&
         offset_at_time(info, choice.seconds) < sequence.end - sequence.begin;
}

std::string description_of(const SequenceChoice& choice) {
  if (choice.by == By::name) return fmt::format("named '{}'", choice.name);
  if (choice.by == By::time_tag)
    return fmt::format("with a time tag of {} or less", choice.time_tag);
  return fmt::format("at time {} s", choice.seconds.to_double());
}

}  // namespace

LocalReader::LocalReader(std::shared_ptr<RingState> shared, Guarantee guarantee,
                         std::optional<Guest> guest)
    : ReaderState(std::move(shared), guarantee) {
  const std::lock_guard lock(ring->mutex);
  slot_ = std::ranges::find(ring->slots, false, &ReaderSlot::attached);
  id = static_cast<int>(slot_ - ring->slots.data());
  if (slot_ == ring->slots.end()) fail("ring '{}' has {} readers, the most it can", name(), id);
  marks = guest ? &ring->guest_area->marks[id] : &slot_->own_marks;
  marks->guard = never;
  marks->lost_nbyte = marks->awaited = slot_->lost_nsequence = 0;
  ndismissal_before = marks->ndismissal;
  slot_->marks = marks;
  slot_->attached = true;
  slot_->guaranteed = guaranteed;
  slot_->guest_pid = guest ? std::optional(guest->pid) : std::nullopt;
  slot_->sized_index = -1;
  ring->nslot = std::max(ring->nslot.load(), id + 1);
  const bool from_newest = guest && guest->from_newest;
  attach_head = ring->progress->head;
  marks->position = protect(from_newest ? attach_head : 0);
  if (from_newest) first_wanted_ = attach_head = marks->position;
  slot_->sequence_index = attach_index = ring->nsequence;
  if (ring->sequences.empty()) return;
  const SequencePointer& latest = ring->sequences.back();
  const bool is_open = latest->end == never;
  if (is_open) attach_index = latest->index;
  const SequencePointer first = !from_newest ? earliest() : is_open ? latest : nullptr;
  if (first) slot_->sequence_index = first->index;
  nframe_behind_ = first ? first->nframe_before : latest->nframe_through(attach_head);
}

LocalReader::~LocalReader() {
  {
    const std::lock_guard lock(ring->mutex);
    slot_->attached = slot_->parked = slot_->awaits_sequence = false;
    ++marks->ndismissal;
    slot_->own_marks.guard = never;
    slot_->marks = &slot_->own_marks;
  }
  ring->announce_sequence_event();
  if (marks == &slot_->own_marks) return;
  ring->signals->room_made.notify_regardless();
  ring->signals->data_written.notify_regardless();
}

bool LocalReader::survives(const Sequence& candidate) const {
  const Index floor = first_survivor();
  return candidate.end > floor || candidate.begin >= floor;
}

LocalReader::SequencePointer LocalReader::earliest() const {
  const auto found =
      std::ranges::find_if(ring->sequences, [&](const auto& each) { return survives(*each); });
  return found == ring->sequences.end() ? nullptr : *found;
}

LocalReader::SequencePointer LocalReader::upcoming() const {
  if (slot_->sequence_index >= ring->nsequence) return nullptr;
  return ring->sequences[std::max<Index>(0, slot_->sequence_index - ring->sequences[0]->index)];
}

LocalReader::SequencePointer LocalReader::next() {
  SequencePointer found = upcoming();
  const Index nskipped = found ? found->index - slot_->sequence_index : 0;
  slot_->lost_nsequence += nskipped;
  skipped_nframe = nskipped > 0 ? found->nframe_before - nframe_behind_ : 0;
  return found;
}

LocalReader::SequencePointer LocalReader::match(const SequenceChoice& choice) const {
  for (const SequencePointer& each : std::views::reverse(ring->sequences)) {
    if (survives(*each) && is_chosen(*each, choice)) return each;
  }
  fail("ring '{}' holds no sequence {}", name(), description_of(choice));
}

void LocalReader::leave_locked() {
  if (!sequence) return;
  nframe_behind_ = sequence->nframe_through(ring->progress->head);
  slot_->sequence_index = std::exchange(sequence, nullptr)->index + 1;
  storage = nullptr;
  if (const SequencePointer following = upcoming()) {
    marks->position = protect(following->begin);
  } else {
    slot_->parked = true;
    marks->guard = never;
  }
  ring->announce_sequence_event();
}

void LocalReader::leave() {
  const std::lock_guard lock(ring->mutex);
  leave_locked();
}

void LocalReader::enter(SequencePointer chosen) {
  begin(std::move(chosen));
  slot_->sequence_index = sequence->index;
  slot_->parked = slot_->awaits_sequence = false;
  marks->position =
      protect(std::max(sequence->begin, std::min(first_wanted_, sequence->end.load())));
  ring->announce_sequence_event();
}

Opening LocalReader::try_open(const SequenceChoice& choice) {
  const std::lock_guard lock(ring->mutex);
  if (choice.by >= By::name) {
    enter(match(choice));
    return Opening::opened;
  }
  leave_locked();
  slot_->awaits_sequence = false;
  throw_if_cancelled();
  SequencePointer chosen = choice.by == By::next       ? next()
                           : choice.by == By::earliest ? earliest()
                           : ring->sequences.empty()   ? nullptr
                                                       : ring->sequences.back();
  if (chosen) {
    enter(std::move(chosen));
    return Opening::opened;
  }
  if (ring->progress->writing_ended) return Opening::ended;
  slot_->awaits_sequence = true;
  return Opening::not_yet;
}

void LocalReader::expect(RingSizes sizes) {
  raise_to(sequence->wanted_capacity, sizes.buffer_nbyte);
  raise_to(sequence->largest_read, sizes.span_nbyte);
  {
    const std::lock_guard lock(ring->mutex);
    slot_->sized_index = sequence->index;
  }
  ring->announce_sequence_event();
}

void LocalReader::want_span(Index nbyte) {
  raise_to(sequence->largest_read, nbyte);
  ring->signals->room_made.notify();
}

void LocalReader::fetch_storage() {
  const std::lock_guard lock(ring->mutex);
  storage = sequence->storage;
  storage_generation = ring->progress->storage_generation;
}

void LocalReader::fetch_gaps(Range offsets, std::vector<Gap>& gaps) {
  const SequenceInfo& info = sequence->info;
  const Range frames{(offsets.begin - sequence->begin) / info.frame_nbyte,
                     divide_up(offsets.end - sequence->begin, info.frame_nbyte)};
  const std::lock_guard lock(ring->mutex);
  auto span = std::ranges::partition_point(
      sequence->flagged, [&](const auto& each) { return each.offsets.end <= offsets.begin; });
  for (; span != sequence->flagged.end() && span->offsets.begin < offsets.end; ++span) {
    for (const Gap& gap : span->gaps) append_gap(gaps, gap, info.frame_axis, frames);
  }
}

}  // namespace bifrost::detail
