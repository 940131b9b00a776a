#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <functional>

// docs/pulsars.md describes the methods. DMs are in pc cm^-3.
namespace bifrost {

struct CoherentDedisperseOptions {
  double dm = 0;
};

/// All of one sequence, folded.
struct FoldResult {
  /// At the start.
  double period_s = 0;
  /// Whether the data showed the given period to be off, so that it was corrected.
  bool refined = false;
  double dm = 0;
  /// Of the best boxcar.
  double snr = 0;
  double width_s = 0;
  /// The centroid of that boxcar, from 0 to 1.
  double peak_phase = 0;
  /// The time of the first sample in Unix seconds, and the phase then at `ref_freq_mhz`.
  Rational start{};
  double start_phase = 0;
  /// 0 if the stream has no frequencies.
  double ref_freq_mhz = 0;
  double duration_s = 0;
  /// The mean sample of phases b / nbin to (b + 1) / nbin, or for a bin without any the mean of
  /// all.
  std::vector<double> profile{};

  Value::Map to_map() const;
};

/// Give either a period or a polyco file.
struct FoldOptions {
  std::optional<double> period_s{};
  double pdot = 0;
  /// When the period holds and the phase is 0, as UTC or an MJD. By default the first sample.
  std::string epoch{};
  std::string polyco{};
  /// By default that of the polycos, or what has been removed from the stream.
  std::optional<double> dm{};
  /// By default a power of two up to 1024 that leaves each bin at least a sample wide.
  std::optional<Index> nbin{};
  double subint_s = 10;
  /// Correct a period that is slightly off, in the result. Polycos are never corrected.
  bool refine = true;
  /// Where the result goes: .png, .json or .csv files, or a folder for one of each.
  std::vector<std::string> outputs{};
  /// Called at the end of each sequence.
  std::function<void(const FoldResult&)> on_result{};
};

std::unique_ptr<Block> coherent_dedisperse_block(const CoherentDedisperseOptions& options);
std::unique_ptr<Block> fold_block(const FoldOptions& options);

}  // namespace bifrost
