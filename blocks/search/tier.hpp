#pragma once

#include <bifrost/blocks/search/coverage.hpp>
#include <bifrost/blocks/search/history.hpp>
#include <bifrost/blocks/search/sifter.hpp>
#include <bifrost/core/ops/pulses/boxcars.hpp>

namespace bifrost::detail::search {

/// The search of one range of sweeps, at one time resolution.
class Tier {
 public:
  /// In its own samples, each of which is `grain` of the input's.
  struct Design {
    Index grain = 1;
    Range sweeps{};
    Index most_width = 1;
    std::shared_ptr<const DelayPlan> plan{};

    Index margin() const;
    Index history_nsample() const;
    Index nbyte() const;
  };

  struct Findings {
    /// Where the pulses go.
    Sifter pulses;
    bool keeps_interference = false;
    Index ninterference = 0;
    Index nunexamined = 0;
  };

  Tier(const Design& design, const Geometry& geometry, double threshold, Findings& findings);

  Index grain() const { return design_.grain; }
  Index chunk() const { return design_.plan->chunk; }
  /// How many more samples complete the chunk; 0 if it is complete, and not yet searched.
  Index room() const { return searched_ + chunk() - history_.end(); }

  /// Each adds no more than there is room for.
  void add(const ArrayView& spectra, std::span<const Gap> gaps, WorkerPool& pool);
  void add_halved(const Tier& finer, WorkerPool& pool);
  void pad_chunk();

  void search_chunk(WorkerPool& pool);

  /// In samples of the input: every event that begins before this has been decided.
  double horizon() const;
  double latency() const {
    return static_cast<double>((searched_ + chunk()) * grain()) - horizon();
  }
  /// Whether all that was added before the padding has been searched and decided.
  bool is_drained() const {
    return searched_ >= filled_ + design_.sweeps.end && sifter_.is_empty();
  }

 private:
  Design design_;
  const Geometry& geometry_;
  Findings& findings_;
  History history_;
  Coverage coverage_;
  BoxcarSearch boxcars_;
  Sifter sifter_;
  std::vector<float> shares_;
  Index filled_ = 0;
  Index searched_ = 0;
};

}  // namespace bifrost::detail::search
