#pragma once

#include <bifrost/blocks/dump/dump.hpp>

// From spectra to candidates. docs/search.md describes the methods. DMs are in pc cm^-3.
namespace bifrost {

struct CleanOptions {
  /// The span of the running medians behind each channel's level and scatter.
  double baseline_s = 2;
  /// Channels to leave out, such as "0:16,37": from 0, and without the end of a range.
  std::string mask_channels{};
  /// The same by centre frequency, such as "1200:1210.5".
  std::string mask_mhz{};
  /// How unlike its neighbours a channel may stay before it is masked. 0 masks none.
  double mask_sigma = 5;
  /// Subtract each spectrum's mean, if there are at least 8 channels.
  bool zero_dm = true;
};

/// Give exactly one of the three limits.
struct FdmtOptions {
  std::optional<double> max_dm{};
  /// The number of trials, which are one sample of delay apart.
  std::optional<Index> max_delay{};
  /// The same, as a multiple of the number of channels.
  std::optional<double> max_diagonal{};
  double exponent = -2;
  bool negative_delays = false;
};

struct DedisperseOptions {
  double dm = 0;
  /// Align the channels, but do not add them.
  bool keep_channels = false;
};

struct Candidate {
  double snr = 0;
  double dm = 0;
  /// The middle of the pulse at `ref_freq_mhz`, from the start of its sequence.
  double time_s = 0;
  /// The centre of the highest channel; 0 for a time series that does not state it.
  double ref_freq_mhz = 0;
  double width_s = 0;
  /// The same time, in Unix seconds.
  Rational time{};
  /// What its picture and its dump are called.
  std::string name{};

  Value::Map to_map() const;
};

struct SearchOptions {
  double max_dm = 1000;
  double min_snr = 7;
  /// The widest boxcar. By default 64 ms, but from 32 to 2048 samples.
  std::optional<double> max_width_s{};
  /// A folder for candidates.csv and the pictures, which is made if need be. Empty for none.
  std::string path{};
  bool pictures = true;
  /// The longest sweep, in samples, before the time resolution is halved. By default twice the
  /// number of channels, but from 2048 to 8192.
  std::optional<Index> max_delay{};

  /// Report even the events that do not look dispersed.
  bool keep_interference = false;

  /// Is asked for each candidate's sweep, with a margin before and after.
  Dump* dump = nullptr;
  double dump_min_snr = 0;
  double dump_margin_s = 0.05;
  /// Called on the block's thread, so the search waits for it.
  std::function<void(const Candidate&)> on_candidate{};
  /// In place of `dump`: that block's name.
  std::string dump_name{};

  /// For a stream that is cut from a longer one: the Unix time from which `time_s` counts, and the
  /// range of that in which candidates are reported.
  std::optional<Rational> origin{};
  std::optional<double> from_s{};
  std::optional<double> to_s{};
};

std::unique_ptr<Block> clean_block(const CleanOptions& options);
std::unique_ptr<Block> fdmt_block(const FdmtOptions& options);
std::unique_ptr<Block> dedisperse_block(const DedisperseOptions& options);
std::unique_ptr<Block> search_block(const SearchOptions& options);

}  // namespace bifrost
