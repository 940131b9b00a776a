#pragma once

#include <bifrost/blocks/monitor/waterfall.hpp>
#include <mutex>

namespace bifrost::detail::monitor {

/// Keeps the latest lines of a waterfall, of which each viewer fetches those that it lacks.
class ScopeBlock final : public SinkBlock {
 public:
  explicit ScopeBlock(ScopeOptions options);

  struct Lines {
    /// The axes, with `epoch`, which counts sequences from 1, and `first_line` and `count`.
    Value::Map description;
    std::vector<float> values;
  };
  /// From any thread. All that are kept, unless the viewer has this sequence up to `next_line`.
  Lines lines(Index epoch, Index next_line) const;
  /// Until then it only lets its stream pass.
  void switch_on() { is_on_ = true; }

  std::string type() const override { return "scope"; }
  bool is_best_effort() const override { return true; }
  bool takes_partial_gulps() const override { return true; }
  void on_sequence(const Header& input) override;
  void on_data(const ReadGulp& in) override { add(in, !is_on_); }
  void on_lost_data(const ReadGulp& in) override { add(in, true); }

 private:
  void add(const ReadGulp& in, bool is_lost);

  ScopeOptions options_;
  std::unique_ptr<LineSource> maker_;
  std::atomic<bool> is_on_ = false;

  mutable std::mutex mutex_;
  Value::Map description_;
  Index epoch_ = 0;
  Index ncolumn_ = 1;
  Index nline_made_ = 0;
  /// A circle of lines.
  std::vector<float> kept_;
};

}  // namespace bifrost::detail::monitor
