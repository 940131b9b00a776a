#pragma once

#include <bifrost/blocks/ranks/links/sender.hpp>

namespace bifrost::detail::ranks {

/// What comes from one sender. Its frames are numbered as in the receiver's present sequence.
class Lane {
 public:
  enum class Phase : std::uint8_t { between, announced, streaming, ended };

  Lane(Transport& transport, int rank, int tag)
      : transport_(&transport), rank_(rank), tag_(tag), notes_(transport, rank, tag) {}

  int rank() const { return rank_; }
  Phase phase() const { return phase_; }
  /// That of the sequence which is announced, under way, or was last. Null before the first.
  const Header* header() const { return header_ ? &*header_ : nullptr; }

  /// Starts the sequence that is announced, at that frame.
  void begin(Index origin);
  /// Gives the frames of the sequence under way other numbers.
  void move_origin(Index origin);
  Index origin() const { return origin_; }
  /// Whether it has ended because the job was stopped.
  bool was_stopped() const { return was_stopped_; }
  /// The frame after the last that has been taken from it.
  Index position() const { return position_; }

  /// Takes in what has come, until it holds `frame` or needs `begin`, and does not wait. Returns
  /// how many earlier frames it dropped. Frames that fit go straight to `target`, if there is one.
  Index advance(Index frame, const WriteGulp* target = nullptr);
  bool is_receiving() const { return transfer_ && !awaits_note_; }
  Index nframe_held() const { return is_receiving() ? 0 : message_.end - position_; }

  /// Moves frames into the start of the gulp, with their gaps, at `place` on `axis`.
  void give(Index nframe, WriteGulp& out, int axis, Index place);

 private:
  /// Returns whether anything came.
  bool fetch(Index frame, const WriteGulp* target);
  void take_note(const Note& note);

  Transport* transport_;
  int rank_;
  int tag_;
  Inbox notes_;
  Phase phase_ = Phase::between;
  std::optional<Header> header_;
  Index origin_ = 0;
  Index position_ = 0;

  std::unique_ptr<Transfer> transfer_;
  bool awaits_note_ = false;
  bool was_stopped_ = false;
  /// The frames of the latest message.
  Range message_;
  bool is_in_place_ = false;
  Staging staging_;
  std::vector<Gap> gaps_;
  std::vector<Gap> next_gaps_;
};

}  // namespace bifrost::detail::ranks
