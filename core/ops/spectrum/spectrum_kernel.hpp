#pragma once

#include <bifrost/core/array/array.hpp>
#include <vector>

// Power spectra of power-of-two length, with real and imaginary parts in separate vectors and
// nothing reordered until a sum is complete. docs/architecture.md explains the method.
namespace bifrost::detail {

enum class SampleLayout : std::uint8_t {
  /// ci8, with the two polarisations side by side.
  ci8_pairs,
  /// cf32, each polarisation contiguous.
  cf32_rows,
};

/// Which sums are kept for polarisations x and y.
enum class Products : std::uint8_t {
  /// One: the power of x, plus that of y if there is a y.
  total,
  /// Two: the power of each.
  each,
  /// Four: the power of each, and the real and imaginary parts of conj(x) y.
  cross,
};

constexpr Index nsum(Products products) { return Index{1} << static_cast<int>(products); }

inline constexpr int max_spectrum_lanes = 8;

/// Twiddle factors, and where the kernel leaves each bin.
struct SpectrumTables {
  static bool supports(Index length);
  SpectrumTables() = default;
  /// With `weaves`, which `can_weave` must allow, only `ci8_pairs` can be transformed.
  SpectrumTables(Index length, bool shift, bool weaves);
  static bool can_weave(Index length, Products products);

  /// Keeps the polarisations out of each other's cache sets.
  static constexpr Index work_padding = 80;

  Index length = 0;
  int lanes = 0;
  /// Short transforms lie side by side, one in each lane. A long one is spread over the lanes.
  bool side_by_side = false;
  /// Or each lane has a quarter of the bins of one polarisation: x in the low half, y in the high.
  /// One row of sums then holds the powers of both.
  bool woven = false;
  /// The length of the transform that runs in each lane.
  Index lane_length = 0;
  int first_radix = 0;

  /// For each radix-4 pass, three complex factors for each block; if woven, for each quarter.
  std::vector<std::vector<float>> block_twiddles;
  /// The factors that join the lanes of a long transform.
  Array lane_twiddles;
  /// For each output bin, its place in a row of sums.
  std::vector<std::int32_t> place;

  /// The floats in one row of sums, and in one polarisation's working space.
  Index sums_length() const { return lane_length * lanes; }
  Index work_length() const { return 2 * sums_length() + work_padding; }
};

/// Runs of transforms whose powers are to be added up.
struct SpectrumInput {
  SampleLayout layout = SampleLayout::cf32_rows;
  Products products = Products::total;
  int npol = 1;
  /// The first transform of each lane; only of the first, for a long transform.
  std::array<const std::byte*, max_spectrum_lanes> start{};
  /// The bytes from x to y, for cf32, and from each transform of a run to the next.
  Index pol_step = 0;
  Index step = 0;
  Index count = 0;
};

/// Pairs of ci8 become floats by way of the top half of an integer, which multiplies them by this.
inline constexpr double ci8_gain = 1 << 16;

/// The lanes that this processor gives the kernel, or 0 if it has no vector unit.
int spectrum_lanes();

/// Adds to `nsum` rows of `sums`. `work` has room for two polarisations.
void add_spectra(const SpectrumTables& tables, const SpectrumInput& input, float* work,
                 float* sums);

/// Puts one row of sums into bin order, scaled. Side by side, it takes one `lane`, or adds up all
/// if that is negative. Woven, `lane` is the first of a half, and a negative one adds up both.
void gather_bins(const SpectrumTables& tables, const float* sums, int lane, float scale,
                 bool overwrite, float* bins);

}  // namespace bifrost::detail
