#pragma once

#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/antennas/observatory.hpp>

namespace bifrost::detail {

/// The weights that one set of options gives to one stream.
class BeamWeights {
 public:
  /// `inputs` is [time, freq, station, pol]. Throws, naming both shapes, if they do not fit it.
  BeamWeights(const BeamformOptions& options, const Header& inputs);

  Index nbeam() const { return nbeam_; }
  bool is_steered() const { return !azel_.empty() || !radec_.empty(); }
  const Observatory& observatory() const { return observatory_; }

  /// Weights hold for periods of so many frames, counted from the start of the sequence.
  Index period_nframe() const { return period_nframe_; }
  /// [freq, pol, station, beam], with a length of 1 where channels or polarisations share them.
  Shape shape() const;
  std::vector<Vector3> directions(Index period) const;
  /// As cf32, in host memory.
  Array in_period(Index period, WorkerPool& pool) const;

  /// Appends what a gap in the inputs means for the beams, by the power that each gives to them.
  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const;

 private:
  void fit(const Array& weights, const Header& inputs);
  /// Channels that lose about the same share.
  struct Run {
    Range channels;
    double share;
  };
  std::vector<Run> runs_of(const Box& lost, Index beam, Index pol) const;

  std::vector<AzEl> azel_;
  std::vector<RaDec> radec_;
  Index nbeam_ = 1;
  Index nstation_;
  /// cf64 [beam, freq, station, pol], of which any but the stations may have length 1.
  Array given_;
  /// [beam, freq, pol, station + 1], with the lengths of `given_`: the power that goes to the
  /// stations before each.
  std::vector<double> power_before_;
  Observatory observatory_;
  ChannelCentres channels_;
  Scale times_;
  Index period_nframe_ = Index{1} << 62;
};

}  // namespace bifrost::detail
