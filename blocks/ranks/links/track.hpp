#pragma once

#include <bifrost/blocks/ranks/links/lane.hpp>

namespace bifrost::detail::ranks {

/// A lane's place in the sequence that is being joined.
class Track {
 public:
  explicit Track(Lane from) : lane(std::move(from)) {}

  /// For a new sequence, in which `own_piece` is its part. `clock` gives that sequence's times.
  void enter(Header own_piece, int axis, Index first_entry, const std::optional<Scale>& clock);

  bool has_frame(Index frame) const { return lane.nframe_held() > 0 && lane.position() == frame; }
  /// Its next frames are known to be for later, or for another sequence.
  bool is_held(Index frame) const {
    return lane.phase() == Lane::Phase::announced ||
           (lane.phase() == Lane::Phase::streaming && lane.position() > frame);
  }
  /// Where its next frames go. Nothing if that is unknown, or not in this sequence.
  std::optional<Index> next_frame() const;
  /// Whether its latest header has the layout and the coordinates of `piece`.
  bool fits(const Header& part, int axis) const;
  /// By what part of a frame its latest header lies off this sequence's frames. 0 within tolerance.
  double off_grid(double slack = 1) const;

  /// Takes in what has come, and returns how many frames it dropped.
  Index advance(Index frame, const WriteGulp* target);
  /// Has the rest of its sequence dropped as it comes.
  void discard();
  bool is_discarded() const;
  /// Undoes that: its next frame gets that number.
  void resume(Index frame) { lane.move_origin(frame - (lane.position() - lane.origin())); }
  /// Between two sequences: what a late sender has from before `frame` is dropped, not given again.
  Index catch_up(Index frame);

  Lane lane;
  Header piece;
  /// Where that lies on the axis.
  Index place = 0;
  /// It has used up the timeout, and is not waited for until it has nearly caught up.
  bool is_late = false;
  bool has_warned = false;
  std::optional<std::chrono::steady_clock::time_point> stranded_since;

 private:
  /// Where its latest header starts, in frames of this sequence.
  std::optional<Rational> offset() const;

  int axis_ = 0;
  std::optional<Scale> clock_;
  /// The least frame at which its next sequence continues this one.
  Index earliest_start_ = 0;
};

}  // namespace bifrost::detail::ranks
