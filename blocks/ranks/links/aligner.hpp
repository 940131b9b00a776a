#pragma once

#include <bifrost/blocks/ranks/links/pieces.hpp>
#include <bifrost/blocks/ranks/links/track.hpp>

namespace bifrost::detail::ranks {

/// Lays the streams of a link's senders side by side, frame by frame at equal times. A sequence
/// starts with the earliest of theirs, and goes on while any has frames and none changes the keys
/// of its header. The parts that others lack meanwhile are flagged.
class Aligner {
 public:
  struct Settings {
    /// For messages.
    std::string name;
    /// None for a single stream that is taken as it is.
    std::optional<AxisRef> axis;
    std::optional<double> timeout_s;
    std::stop_token cancel;
    bool is_check;
  };

  struct Totals {
    /// Frames that lack a sender's part.
    std::atomic<Index> nincomplete = 0;
    /// Frames of one sender that found no place.
    std::atomic<Index> ndropped = 0;
  };

  Aligner(Transport& transport, const Link& link, Settings settings, Totals& totals);

  std::optional<Header> next_sequence();
  /// Returns how many frames it filled. 0 ends the sequence.
  Index fill(WriteGulp& out);

 private:
  /// The sender whose frames start a sequence, and how many of its own are past by then.
  struct Leader {
    const Track* track;
    Index nframe_past;
  };

  double seconds_of(Index nframe) const {
    return static_cast<double>(nframe) * clock_->step.abs().to_double();
  }
  bool any_in(Lane::Phase phase) const;
  bool are_only_discarded_left() const;
  /// Whether those that `is_ready` finds wanting are to be waited for no longer.
  bool have_all_come(FunctionRef<bool(const Track&)> is_ready);
  void await_headers();
  std::optional<Leader> earliest() const;
  void give_up_without(const Lane& silent);
  /// Each sender's header, or where that is from before or after a retuning, a stand-in.
  std::vector<Header> pieces_beside(const Track& first) const;
  Joined join(const std::vector<Header>& headers, const Track& first) const;

  void check_grid(const Track& track) const;
  /// Returns false if one has keys that end the sequence there.
  bool begin_those_due(Index frame);
  void advance(Track& track, const WriteGulp& out);
  void await_again_if_near(Track& track, Index frame, Index gulp_nframe);
  /// Returns whether it is known what the gulp's first frame holds.
  bool advance_all(const WriteGulp& out);
  void discard_if_stranded(Track& track, Index frame);
  void flag_missing(Track& track, Index nframe, WriteGulp& out);

  Settings settings_;
  Totals& totals_;
  std::vector<Track> tracks_;
  bool has_begun_ = false;
  int axis_ = 0;
  int first_rank_ = 0;
  std::optional<Scale> clock_;
  /// Set where new keys have ended a sequence.
  std::optional<Leader> next_leader_;
  /// The frame that the last sequence reached.
  Index reached_ = 0;
  /// Since when some have had data, and others not.
  std::optional<std::chrono::steady_clock::time_point> held_up_since_;
};

}  // namespace bifrost::detail::ranks
