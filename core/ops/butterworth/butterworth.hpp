#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// A Butterworth filter, in second-order sections and double precision. Integers become floats, and
/// are not rescaled.
struct ButterworthOptions {
  /// The corner, or for a band its two. In Hz, or along an axis that is no time in cycles per unit.
  std::vector<double> freq{};
  /// lowpass, highpass, bandpass or bandstop.
  std::string type = "lowpass";
  int order = 5;
  /// An axis within the frame, along which it runs forwards and backwards, and so shifts no phase.
  /// Without one, the block runs forwards along the stream, starting from rest.
  std::optional<AxisRef> axis{};
  /// How that axis is extended at both ends: even, odd, constant or none.
  std::string padding = "even";
  /// In place of the axis's scale.
  std::optional<double> sample_rate{};
};

/// It needs an `axis`.
void extend(Plan& plan, const ButterworthOptions& options);

inline Array butterworth(const ArrayView& in, const ButterworthOptions& options) {
  return prepare(in, options)(in);
}

}  // namespace bifrost
