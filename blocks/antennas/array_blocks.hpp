#pragma once

#include <bifrost/blocks/antennas/antennas.hpp>
#include <bifrost/blocks/pipeline/block.hpp>

// docs/antennas.md has the conventions. Voltages have the axes time, freq, station and pol, in any
// order, and may lack any but time. An array without data, as by default, is not given.
namespace bifrost {

/// y(t) = gain exp(i phase) x(t + delay). Each array is one number, [station] or [station, pol];
/// phases and gains may also be [freq, station, pol]. All three are live.
struct CorrectOptions {
  Array delays_s{};
  Array phases_rad{};
  /// Real or complex.
  Array gains{};
  /// Room for later changes. By default the largest of `delays_s`.
  std::optional<double> max_delay_s{};
};

/// V[i, j] is the sum of conj(x[i]) x[j], for i >= j. Its weight is in the gulp's gaps.
struct CorrelateOptions {
  Index nframe_per_integration = 1;
  /// cf32 rounds the exact sum once, and cf64 keeps it.
  DType dtype = "cf32";
};

/// Each beam is the sum over stations of weight times voltage. With directions, the weights
/// multiply the phases that steer there. `weights`, `azel` and `radec` are live.
struct BeamformOptions {
  /// [station], [beam, station], [beam, station, pol] or [beam, freq, station, pol].
  Array weights{};
  Antennas antennas{};
  /// The first beams.
  std::vector<AzEl> azel{};
  /// The beams after those.
  std::vector<RaDec> radec{};
  std::optional<Site> site{};
  double ut1_utc_s = 0;
};

/// From what `correlate` gives to f32 [time, pol, freq, m, l], about the zenith.
struct ImageOptions {
  Antennas antennas{};
  /// By default three across the finest fringe.
  std::optional<Index> npix{};
  double fov_deg = 180;
  /// "I" or "IQUV".
  std::string stokes = "I";
  /// The channels in one image. By default all.
  std::optional<Index> nchan{};
  double min_baseline_m = 0;
  std::optional<Site> site{};
  double ut1_utc_s = 0;
};

struct WriteImageOptions {
  /// Its extension is .fits or .png.
  std::string filename = "sky.fits";
  std::string path{};
  /// Each image has a file, as sky.000000.fits. Otherwise it replaces the one before.
  bool numbered = true;
};

struct WriteUvh5Options {
  Antennas antennas{};
  /// As in `WriteOptions`.
  std::string path{};
  std::string filename{};
  bool keep_partial = false;
  /// By default the stream's key `telescope`.
  std::string telescope{};
  std::optional<Site> site{};
  double ut1_utc_s = 0;
};

std::unique_ptr<Block> correct_block(const CorrectOptions& options);
std::unique_ptr<Block> correlate_block(const CorrelateOptions& options);
std::unique_ptr<Block> beamform_block(const BeamformOptions& options);
std::unique_ptr<Block> image_block(const ImageOptions& options);
std::unique_ptr<Block> write_image_block(const WriteImageOptions& options);
std::unique_ptr<Block> write_uvh5_block(const WriteUvh5Options& options);

}  // namespace bifrost
