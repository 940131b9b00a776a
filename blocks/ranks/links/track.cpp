#include <bifrost/blocks/ranks/links/pieces.hpp>
#include <bifrost/blocks/ranks/links/track.hpp>
#include <bifrost/core/header/keys.hpp>

namespace bifrost::detail::ranks {
namespace {

constexpr Index far_nframe = Index{1} << 60;

}  // namespace

void Track::enter(Header own_piece, int axis, Index first_entry,
                  const std::optional<Scale>& clock) {
  piece = std::move(own_piece);
  axis_ = axis;
  place = first_entry;
  clock_ = clock;
  earliest_start_ = is_late ? -far_nframe : 0;
  stranded_since.reset();
  if (lane.phase() == Lane::Phase::announced) {
    is_late = false;
    if (!clock_) lane.begin(0);
  } else if (lane.phase() == Lane::Phase::streaming) {
    // It and the sender whose times now count may each have been off, in opposite ways.
    const bool goes_on = clock_ && fits(piece, axis_) && off_grid(2) == 0;
    goes_on ? lane.move_origin(offset()->round()) : discard();
  }
}

std::optional<Rational> Track::offset() const {
  const std::optional<Scale> own = clock_of(*lane.header());
  if (!own || !clock_) return std::nullopt;
  return std::clamp<Rational>((own->offset - clock_->offset) / clock_->step, -far_nframe,
                              far_nframe);
}

bool Track::fits(const Header& part, int axis) const {
  const Header& header = *lane.header();
  return mismatch(part, header, axis).empty() &&
         (axis == part.frame_axis() || is_same_part(header.axes[axis], part.axes[axis]));
}

double Track::off_grid(double slack) const {
  const Rational start = offset().value_or(0);
  const double off = (start - start.round()).to_double();
  // Files of spectra often hold their start as a day number, which is good to a microsecond only.
  const Header& header = *lane.header();
  const double tolerance = header.dtype.is_complex() || holds_real_voltages(header) ? 1e-6 : 0.05;
  return std::abs(off) <= slack * tolerance ? 0 : off;
}

std::optional<Index> Track::next_frame() const {
  if (lane.phase() == Lane::Phase::streaming) return lane.position();
  if (lane.phase() != Lane::Phase::announced || !clock_ || !fits(piece, axis_)) return std::nullopt;
  const Index start = offset()->round();
  return start >= earliest_start_ ? std::optional(start) : std::nullopt;
}

Index Track::advance(Index frame, const WriteGulp* target) {
  const bool was_streaming = lane.phase() == Lane::Phase::streaming;
  const Index ndropped = lane.advance(frame, target);
  if (was_streaming) earliest_start_ = lane.position();
  return ndropped;
}

Index Track::catch_up(Index frame) {
  Index ndropped = advance(frame, nullptr);
  while (is_late && lane.phase() == Lane::Phase::announced &&
         next_frame().value_or(frame) < frame && off_grid() == 0) {
    lane.begin(*next_frame());
    ndropped += advance(frame, nullptr);
  }
  return ndropped;
}

void Track::discard() {
  lane.phase() == Lane::Phase::announced ? lane.begin(-far_nframe) : lane.move_origin(-far_nframe);
  is_late = true;
}

bool Track::is_discarded() const {
  return lane.phase() == Lane::Phase::streaming && lane.origin() == -far_nframe;
}

}  // namespace bifrost::detail::ranks
