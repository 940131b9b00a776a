#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost {

/// Between the two layouts of visibilities. A matrix ends in [freq, station_i, pol_i, station_j,
/// pol_j], of which only the lower triangle is read. Storage ends in [baseline, freq, stokes]:
/// stations i >= j are baseline i (i + 1) / 2 + j, and with xy for pol_i = 0 and pol_j = 1, the
/// products are xx + yy, xx - yy, xy + yx and i (xy - yx). One polarisation has only the first.
struct ConvertVisibilitiesOptions {
  /// "matrix", which is then whole, or "storage".
  std::string fmt{};
};

/// Both have one axis in front, for time.
void extend(Plan& plan, const ConvertVisibilitiesOptions& options);

inline Array convert_visibilities(const ArrayView& in, const ConvertVisibilitiesOptions& options) {
  return prepare(in, options)(in);
}
inline void convert_visibilities(const ArrayView& in, const ArrayView& out,
                                 const ConvertVisibilitiesOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
