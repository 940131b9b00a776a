#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// The energy of real samples in some bands, as f64: the squares of their unscaled transform,
/// summed over each band's bins, with all but its first and last counted twice. Integers are not
/// rescaled.
struct BandEnergyOptions {
  /// It becomes the axis "band".
  AxisRef axis = -1;
  /// The edges: in Hz, or along an axis that is no time in cycles per unit. Each is rounded down to
  /// a bin, and the upper one's is left out. A negative upper edge is the Nyquist frequency.
  std::vector<double> low{0};
  std::vector<double> high{-1};
  /// Gives the root of the energy over the number of samples, which is their RMS in the band.
  bool rms = false;
  /// In place of the axis's scale.
  std::optional<double> sample_rate{};
};

void extend(Plan& plan, const BandEnergyOptions& options);

inline Array band_energy(const ArrayView& in, const BandEnergyOptions& options) {
  return prepare(in, options)(in);
}

}  // namespace bifrost
