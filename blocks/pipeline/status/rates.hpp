#pragma once

#include <bifrost/blocks/pipeline/status.hpp>
#include <deque>

namespace bifrost::detail {

/// Fills in `recent` from the totals of a block at two times.
void set_recent(BlockStatus& block, const BlockStatus& before, double seconds);

/// Fills in `lost` and `lost_unit`.
void count_loss(BlockStatus& block);

/// From the recent loads. Empty if there is none.
std::string bottleneck_of(const std::vector<BlockStatus>& blocks);

/// Remembers totals, to turn later ones into rates.
class StatusHistory {
 public:
  /// Fills in what is recent, and the bottleneck.
  void complete(PipelineStatus& status);

 private:
  struct Sample {
    double seconds = 0;
    std::vector<BlockStatus> blocks{};
  };

  std::deque<Sample> samples_{1};
  std::vector<std::array<double, 4>> latest_times_;
};

}  // namespace bifrost::detail
