#pragma once

#include <bifrost/blocks/search/search.hpp>
#include <bifrost/blocks/search/tier.hpp>
#include <deque>

namespace bifrost::detail::search {

/// The search of one sequence: tiers, each with twice the sweeps and half the time resolution of
/// the one before, so that memory grows only with the logarithm of the DM.
class Ladder {
 public:
  using Claim = FunctionRef<std::shared_ptr<void>(Index nbyte)>;
  using Report = FunctionRef<void(const Event&)>;

  Ladder(const Spectra& spectra, bool zero_dm, const SearchOptions& options, Space space,
         Claim claim);

  Index chunk() const { return tiers_.front().chunk(); }
  /// The DM that a sweep of one sample stands for; 0 for a time series.
  double dm_step() const { return dm_step_; }
  double max_sweep() const { return geometry_.max_sweep; }
  /// The most samples that pass between a pulse's reaching the highest channel and its report.
  double latency() const;

  /// Takes a chunk of [time, channel], or less at the end.
  void add(const ArrayView& spectra, std::span<const Gap> gaps, WorkerPool& pool, Report report);
  void finish(WorkerPool& pool, Report report);

  /// Each gives what is new since it was last asked.
  Index take_ninterference() { return std::exchange(findings_.ninterference, 0); }
  Index take_nunexamined() { return std::exchange(findings_.nunexamined, 0); }

 private:
  void search_from(std::size_t first, WorkerPool& pool);
  void sift(bool is_over, Report report);

  double dm_step_;
  Geometry geometry_;
  Tier::Findings findings_;
  std::shared_ptr<void> memory_;
  std::deque<Tier> tiers_;
};

}  // namespace bifrost::detail::search
