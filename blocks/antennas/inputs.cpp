#include <bifrost/blocks/antennas/inputs.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/matmul/blas_library.hpp>
#include <bifrost/core/ops/matmul/product.hpp>

namespace bifrost::detail {

Arrangement inputs_of(const Header& stream) {
  const std::vector<std::string> labels{"time", "freq", "station", "pol"};
  for (const Axis& axis : stream.axes) {
    if (axis.length <= 1 || std::count(labels.begin() + 1, labels.end(), axis.label) > 0) continue;
    fail(
        "it takes the axes time, freq, station and pol, but the stream is {}: use {}",
        stream.summary(),
        axis.label.starts_with("fine_") ? "transpose and merge_axes" : "rename_axis or split_axis");
  }
  return {stream, labels, "it"};
}

void require_voltages(const Header& stream, Space space) {
  if (!stream.dtype.is_complex() || stream.dtype.is_unsigned())
    fail("it needs complex voltages with a sign, but the stream is {}", stream.summary());
  if (!on_gpu(space) && !is_narrow_voltage(stream.dtype)) blas::library();
}

Index product_nframe(const Header& stream, Index nframe) {
  constexpr Index most_nbyte = 32 << 20;
  return std::clamp(most_nbyte / nbyte_of(stream.dtype, stream.shape(1)), nframe / 8, nframe);
}

}  // namespace bifrost::detail
