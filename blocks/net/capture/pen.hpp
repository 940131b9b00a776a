#pragma once

#include <bifrost/blocks/net/capture/intake.hpp>
#include <unordered_set>

namespace bifrost::detail::net {

/// What all packets of one sequence share.
struct Setup {
  std::array<Word, 3> words{};
  Word step = 0;
  Word phase = 0;
  Index nbyte = 0;

  bool operator==(const Setup& other) const {
    return ((words[0] ^ other.words[0]) | (words[1] ^ other.words[1]) |
            (words[2] ^ other.words[2]) | (step ^ other.step) | (phase ^ other.phase)) == 0 &&
           nbyte == other.nbyte;
  }
  auto operator<=>(const Setup&) const = default;
};

/// Why a valid packet has no place in the open sequence.
enum class Misfit : std::uint8_t {
  none,
  undetermined,
  foreign,
  ahead,
  retuned,
  late,
  /// Late, for a place that was left empty: no sign of a restart.
  overdue,
  conflict,
  duplicate
};

/// Whether more packets are coming soon, not soon, or never.
enum class Haste : std::uint8_t { none, pause, end };

struct Decoded {
  Packet packet{};
  Setup setup{};
  Index number = 0;
};

struct Suspect : Decoded {
  Kept kept{};
  Misfit misfit = Misfit::none;
  /// So far before the sequence that it cannot be merely late.
  bool is_remote = false;
  /// It is given up when the open sequence gets past this number.
  Index expiry = 0;
  /// How often the sequence had moved on when it came. While that stays so, it is fresh.
  Index progress = 0;
};

/// Holds packets that fit no sequence, until it shows whether they are strays or the stream's new
/// course. They are strays if the open sequence carries on without them.
class Pen {
 public:
  /// How many sets from behind it takes to believe that the sender has restarted.
  static constexpr Index restart_nset = 8;

  explicit Pen(CaptureStats& stats) : stats_(stats) {}

  bool empty() const { return suspects_.empty(); }
  std::deque<Suspect>& suspects() { return suspects_; }
  /// A retuned band is weighed only against its own packets, since the other band carries on.
  bool is_fresh(const Suspect& suspect) const {
    return suspect.misfit == Misfit::retuned ? suspect.number >= band_newest_[suspect.packet.band]
                                             : suspect.progress == progress_;
  }
  bool has_fresh() const { return nfresh_ > 0 || retune_expiry_ != never; }
  bool is_full() const;

  void hold(Suspect suspect);
  /// Whether enough have come, with the sequence standing still, to choose a course.
  bool is_due(Index width, Index nsource) const;
  /// Whether fresh ones of another setup have two or more of those numbers.
  bool fills(Range numbers) const;
  /// Whether a retune must be settled before the sequence moves on to that number.
  bool blocks(Index number) const { return number > retune_expiry_; }

  void note_progress(Index newest, Index width) {
    ++progress_;
    if (!empty()) expire(newest, width);
  }
  /// Whether some came too far ahead, but have numbers below `end`.
  bool has_early(Index end) const { return least_ahead_ < end; }
  /// Whether one of those has since been overtaken by the old course.
  bool has_stale_early(Index end) const;
  /// Hands those back.
  std::vector<Kept> release_early(Index end);
  /// A packet of that band has been placed in that set.
  void note_placed(int band, Index number) {
    band_newest_[band] = std::max(band_newest_[band], number);
  }

  /// The suspects, by position and in the order in which they came, that make the likeliest new
  /// course. `newest` is that of the open sequence.
  std::vector<std::size_t> choose(Index width, Index max_gap, std::optional<Index> newest,
                                  Haste haste) const;
  /// Gives up those before the first of `chosen`, and hands the rest back.
  std::vector<Kept> release(std::size_t first);
  /// After a choice has failed.
  void make_room(Index number);
  void give_up(const std::function<bool(const Suspect&)>& which);
  void start_sequence() { band_newest_ = {-1, -1}; }

 private:
  static constexpr Index never = std::numeric_limits<Index>::max();

  void expire(Index newest, Index width);
  void count_out(const Suspect& suspect);
  void recount();
  void count_in(const Suspect& suspect);

  CaptureStats& stats_;
  std::deque<Suspect> suspects_;
  Index nbyte_ = 0;
  Index progress_ = 0;
  std::array<Index, 2> band_newest_{-1, -1};
  Index retune_expiry_ = never;
  Index least_ahead_ = never;
  Index nfresh_ = 0;
  Index nfresh_at_failure_ = 0;
  std::unordered_set<Index> fresh_numbers_;
  std::unordered_set<Index> conflicting_numbers_;
};

}  // namespace bifrost::detail::net
