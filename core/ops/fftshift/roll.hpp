#pragma once

#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail {

/// How far `fftshift` moves entries up an axis of that length.
inline Index fftshift_distance(Index length, bool inverse) {
  return inverse ? length - length / 2 : length / 2;
}

/// Converts `in` to `out`, shifted along each of `axes`.
inline void convert_shifted(const ArrayView& in, const ArrayView& out, std::span<const int> axes,
                            bool inverse, const Conversion& how = {}) {
  if (axes.empty()) return convert(in, out, how);
  const int axis = axes.front();
  const Index length = in.shape()[axis];
  const Index distance = fftshift_distance(length, inverse);
  convert_shifted(in.slice(axis, 0, length - distance), out.slice(axis, distance, length),
                  axes.subspan(1), inverse, how);
  convert_shifted(in.slice(axis, length - distance, length), out.slice(axis, 0, distance),
                  axes.subspan(1), inverse, how);
}

}  // namespace bifrost::detail
