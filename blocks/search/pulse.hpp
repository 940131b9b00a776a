#pragma once

#include <bifrost/blocks/dsp/spectra.hpp>
#include <memory>

// Times and sweeps here are in samples of the input, and times are at the highest channel.
namespace bifrost::detail::search {

/// What all parts of one search share.
struct Geometry {
  Geometry(std::vector<double> shares, double most_sweep, bool has_zero_dm)
      : delays(std::move(shares)), max_sweep(most_sweep), zero_dm(has_zero_dm) {
    for (Index i = 0; i < nsubband(); ++i)
      subband_delays.emplace_back(
          std::minmax(delays[subband(i).begin], delays[subband(i).end - 1]));
  }

  Index nchan() const { return std::ssize(delays); }
  Index nsubband() const { return std::min<Index>(32, nchan()); }
  Range subband(Index number) const {
    return {number * nchan() / nsubband(), (number + 1) * nchan() / nsubband()};
  }

  /// For each channel, its share of the sweep.
  std::vector<double> delays;
  /// The least and the most in each subband.
  std::vector<std::pair<double, double>> subband_delays;
  double max_sweep;
  bool zero_dm;
};

/// A boxcar along a sweep.
struct Track {
  double begin = 0;
  double width = 0;
  double sweep = 0;
  /// The length of the samples in which it was found.
  double grain = 1;
};

/// Where a pulse has any power, and how much: what it can add to other tracks.
struct Footprint {
  Track extent;
  double width = 0;
  /// Sums of normalised samples: of a whole subband, and of its strongest channel.
  struct Fluence {
    double total = 0;
    double peak = 0;
  };
  std::vector<Fluence> fluences;
  double snr = 0;
};

/// The spectra around a pulse, dedispersed.
struct Portrait {
  /// From the middle of the pulse to the start of the first bin.
  double start = 0;
  double bin = 1;
  /// In units of their noise. The first row of the waterfall has the first channels.
  std::vector<float> waterfall;
  std::vector<float> profile;
  /// The best S/N at each of these sweeps.
  std::vector<double> sweeps;
  std::vector<double> snrs;
};

struct Pulse;

struct Event {
  double snr = 0;
  /// As a multiple of that of white noise in all channels.
  double noise = 1;
  Track track;
  /// Once it has been measured.
  std::shared_ptr<const Pulse> pulse{};
};

struct Pulse {
  Footprint footprint;
  Portrait portrait;
  bool is_interference = false;
};

}  // namespace bifrost::detail::search
