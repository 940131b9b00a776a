#pragma once

#include <bifrost/blocks/net/capture/pen.hpp>
#include <bifrost/blocks/net/capture/window.hpp>

namespace bifrost::detail::net {

/// Decides for each packet whether it is placed, held or dropped, and where sequences begin and
/// end.
class Sorter {
 public:
  Sorter(std::unique_ptr<PacketFormat> format, const CaptureOptions& options, Intake& intake,
         CaptureStats& stats);

  /// Takes packets from the intake, until it is empty or something else must happen first: the
  /// window has `nset` sets to pass on or must pass some on, or another sequence has to begin.
  /// Returns true in the first case.
  bool sort(Index nset);
  /// Chooses a course from what is held, because nothing more is coming soon, or ever. Returns
  /// whether it did.
  bool hurry(bool ever);
  /// Counts out what is held, and closes the window. Throws if no packet could be understood.
  void finish();

  /// Moves on to the next sequence, if one has been chosen.
  bool begin_sequence();
  /// Null before the first sequence.
  Window* window() const { return window_.get(); }
  /// Those of its packets.
  const Setup& setup() const { return setup_; }
  const Tunings& tunings() const { return tunings_; }
  /// Passes on the sets that are waiting for packets, because none has come for long.
  void flush();
  /// For a live stream, after each wait: hurries if packets have been held for long.
  void keep_patience(std::chrono::steady_clock::time_point now);

 private:
  enum class Step : std::uint8_t { next, again, pause };

  Step offer(Bytes bytes, Index& memo);
  Verdict decode(Bytes bytes, Index& memo, Decoded& decoded) const;
  void count_refusal(Verdict verdict, Bytes bytes);
  Misfit misfit_of(const Decoded& decoded) const;
  void hold(Bytes bytes, Index memo, Misfit misfit);
  bool readmit(Index end);
  bool relearn();
  bool choose_course(Haste haste = Haste::none);
  Opening opening_for(const std::vector<std::size_t>& chosen, bool splits);
  void open_next(const std::vector<std::size_t>& chosen);
  Index width_for(Index set_nbyte, const std::optional<Rational>& set_seconds) const;
  Index present_width();

  std::unique_ptr<PacketFormat> format_;
  Index nsource_;
  std::optional<Index> asked_width_;
  std::optional<Index> asked_max_gap_;
  Intake& intake_;
  CaptureStats& stats_;
  Pen pen_;

  /// Kept, because clearing it would take a tenth of the time that a small packet has.
  Decoded latest_;

  std::unique_ptr<Window> window_;
  Setup setup_;
  Tunings tunings_;
  Index max_gap_ = 0;

  std::unique_ptr<Window> next_window_;
  Setup next_setup_;
  Tunings next_tunings_;
  /// Why the latest run of packets could not start a sequence.
  std::string refusal_;

  std::optional<std::chrono::steady_clock::time_point> held_since_;
  Index good_when_held_ = 0;
};

/// In seconds, if the stream has times.
std::optional<Rational> set_duration(const Layout& layout);

}  // namespace bifrost::detail::net
