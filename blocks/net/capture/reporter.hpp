#pragma once

#include <bifrost/blocks/net/capture/window.hpp>
#include <chrono>

namespace bifrost::detail::net {

/// Tells the operator what a capture is losing, without flooding the log.
class Reporter {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit Reporter(std::string block) : block_(std::move(block)) {}

  /// Warns of what has been lost or dropped since it last did, unless that was just now.
  void report_losses(const CaptureStats& stats, Time now, bool at_end);
  /// Says where a sequence after the first begins, and how far that is from where the last ended.
  void report_sequence(const Window& window);
  void note_end(const Window& window);
  /// Keeps the list of silent sources, and says when it changes.
  void report_sources(const Window& window, CaptureStats& stats);
  void report_quiet(std::chrono::duration<double> quiet, const Window* window);

 private:
  std::string block_;
  CaptureStats reported_;
  std::optional<Time> reported_at_;
  bool is_quiet_ = false;
  /// Of the last sequence: in seconds, or in sequence numbers if it had no times.
  std::optional<Rational> end_;
};

}  // namespace bifrost::detail::net
