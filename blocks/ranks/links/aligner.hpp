#pragma once

#include <bifrost/blocks/ranks/links/lane.hpp>

namespace bifrost::detail::ranks {

/// Lays the streams of a link's senders side by side, frame by frame at equal times. A sequence
/// starts with the earliest of theirs, and goes on while any has frames. The parts that others lack
/// meanwhile are flagged.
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
    /// Frames of one sender that came after their time was over.
    std::atomic<Index> nlate = 0;
  };

  Aligner(Transport& transport, const Link& link, Settings settings, Totals& totals);

  std::optional<Header> next_sequence();
  /// Returns how many frames it filled. 0 ends the sequence.
  Index fill(WriteGulp& out);

 private:
  struct Track {
    Lane lane;
    /// Its piece of the present sequence, and where that lies.
    Header piece{};
    Index place = 0;
    /// The least frame at which its next sequence continues this one.
    Index earliest_start = 0;
    /// It has used up the timeout, and is not waited for until it has caught up.
    bool is_late = false;
    bool has_warned = false;
  };

  void await_headers();
  /// Whether those that `is_ready` finds wanting are to be waited for no longer.
  bool have_all_come(FunctionRef<bool(const Track&)> is_ready);
  /// Where its announced sequence starts, rounded. Nothing if that cannot be part of this one.
  std::optional<Index> start_of(const Track& track) const;
  void check_grid(const Track& track) const;
  void begin_those_due(Index frame);
  /// Returns whether it is known what the gulp's first frame holds.
  bool advance(const WriteGulp& out);
  void flag_missing(Track& track, Index nframe, WriteGulp& out);

  Settings settings_;
  Totals& totals_;
  std::vector<Track> tracks_;
  int axis_ = 0;
  int first_rank_ = 0;
  std::optional<Scale> clock_;
  /// Since when some have had data, and others not.
  std::optional<std::chrono::steady_clock::time_point> held_up_since_;
};

}  // namespace bifrost::detail::ranks
