#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// The energy of real samples in some bands, as f64: the sum of the squares of the samples, had all
/// other frequencies been removed. Bands that adjoin add up. Integers are not rescaled.
struct BandEnergyOptions {
  /// It becomes the axis "band".
  AxisRef axis = -1;
  /// The edges: in Hz, or along an axis that is no time in cycles per unit. A band has the bins
  /// from its lower edge up to its upper one, which is left out unless it is the Nyquist frequency.
  /// A negative one means that.
  std::vector<double> low{0};
  std::vector<double> high{-1};
  /// Gives the samples' RMS in the band.
  bool rms = false;
  /// In place of the axis's scale.
  std::optional<double> sample_rate{};
};

void extend(Plan& plan, const BandEnergyOptions& options);

inline Array band_energy(const ArrayView& in, const BandEnergyOptions& options) {
  return prepare(in, options)(in);
}

}  // namespace bifrost
