#include <bifrost/blocks/ranks/links/lane.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/gap_values.hpp>

namespace bifrost::detail::ranks {

void Lane::begin(Index origin) {
  phase_ = Phase::streaming;
  origin_ = position_ = origin;
  message_ = {origin, origin};
}

void Lane::move_origin(Index origin) {
  const Index shift = origin - origin_;
  for (Index* frame : {&origin_, &position_, &message_.begin, &message_.end}) *frame += shift;
}

void Lane::take_note(const Note& note) {
  if (note.contains("gaps")) {
    next_gaps_ = gaps_from_value(note.at("gaps"));
  } else if (note.contains("header")) {
    header_ = Header::from_map(note.at("header").as_map());
    phase_ = Phase::announced;
  } else {
    phase_ = find(note, "end") == Value("stream") ? Phase::ended : Phase::between;
    was_stopped_ = find(note, "stopped") == Value(true);
  }
}

bool Lane::fetch(Index frame, const WriteGulp* target) {
  if (transfer_) {
    if (transfer_->is_done()) transfer_.reset();
    return !transfer_;
  }
  if (awaits_note_) {
    const std::optional<Note> note = notes_.take();
    if (note) take_note(*note);
    awaits_note_ = !note;
    return note.has_value();
  }
  const std::optional<Index> nbyte = transport_->probe(rank_, tag_);
  if (!nbyte) return false;
  awaits_note_ = *nbyte == 0;
  if (awaits_note_) {
    transfer_ = transport_->receive(rank_, tag_, {}, nullptr);
    return true;
  }
  message_ = {position_, position_ + *nbyte / (header_->frame_nbit() / 8 * header_->nringlet())};
  gaps_ = std::exchange(next_gaps_, {});
  is_in_place_ = target != nullptr && position_ == frame && header_->nringlet() == 1 &&
                 message_.size() <= target->nframe();
  if (is_in_place_) {
    transfer_ = transport_->receive(
        rank_, tag_, {target->data().data(), static_cast<std::size_t>(*nbyte)}, target->memory());
  } else {
    const std::span bytes = staging_.bytes(*nbyte);
    transfer_ = transport_->receive(rank_, tag_, bytes, staging_.memory());
  }
  return true;
}

Index Lane::advance(Index frame, const WriteGulp* target) {
  Index ndropped = 0;
  while (phase_ == Phase::between || phase_ == Phase::streaming) {
    const Index nlate = std::clamp<Index>(frame - position_, 0, nframe_held());
    position_ += nlate;
    ndropped += nlate;
    if (nframe_held() > 0 || !fetch(frame, target)) break;
  }
  return ndropped;
}

void Lane::give(Index nframe, WriteGulp& out, int axis, Index place) {
  const int frame_axis = header_->frame_axis();
  if (!is_in_place_) {
    const Index first = position_ - message_.begin;
    const ArrayView frames =
        ArrayView(staging_.memory().get(), header_->dtype, header_->shape(message_.size()))
            .slice(frame_axis, first, first + nframe);
    const Box box = Box::whole(frames.shape());
    copy_on_host(frames, out.data().window(box.with(axis, place, box.extent[axis])));
  }
  std::vector<Gap> found;
  for (Gap gap : gaps_) {
    gap.box.begin[frame_axis] += origin_;
    gap.box.begin[axis] += place;
    append_gap(found, gap, frame_axis, {position_, position_ + nframe});
  }
  for (const Gap& gap : found) out.flag({gap.box, std::min(gap.missing, 1.0)});
  position_ += nframe;
}

}  // namespace bifrost::detail::ranks
