#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/unpack/unpack.hpp>

namespace bifrost {
namespace {

using detail::fail;

bool holds_every_value(DType wide, DType narrow, int nbit) {
  if (wide.is_floating()) return wide.component_nbit() > nbit;
  if (wide.is_unsigned() == narrow.is_unsigned()) return wide.component_nbit() >= nbit;
  return narrow.is_unsigned() && wide.component_nbit() > nbit;
}

}  // namespace

void extend(Plan& plan, const UnpackOptions& options) {
  Header& header = plan.header();
  const DType from = header.dtype;
  const int nbit = from.component_nbit();
  if (from.is_floating()) fail("the input is {}, but only integers can be unpacked", from.name());
  const int nbit_in_byte = std::max(nbit, 8);
  DType to = options.dtype.value_or(from.with_nbit(nbit_in_byte));
  if (to.is_complex() && !from.is_complex())
    fail("{} is real, but {} is not", from.name(), to.name());
  to = to.with_complex(from.is_complex());
  if (!holds_every_value(to, from, options.align_msb ? nbit_in_byte : nbit)) {
    fail("{} cannot hold every value of {}{}", to.name(), from.name(),
         options.align_msb ? " in its top bits" : "");
  }
  const detail::Conversion how{
      .scale = options.align_msb ? static_cast<double>(1 << (nbit_in_byte - nbit)) : 1.0,
      .low_bits_first = options.low_bits_first && nbit < 8};
  header.dtype = to;
  if (!how.low_bits_first || from.element_nbit() == 8) {
    return plan.add_stage(detail::conversion_stage(to, how));
  }
  // The other order is a property of bytes, so tiles must hold whole ones.
  const int last = static_cast<int>(header.axes.size()) - 1;
  const Index length = last < 0 ? streamed : header.axes[last].length;
  if (length == streamed || length * from.element_nbit() % 8 != 0) {
    fail("low_bits_first needs a last axis of whole bytes, but the input is {} {}", from.name(),
         header.shape().to_string());
  }
  plan.add_stage(detail::contiguous_kernel(
      to, {{last, length, false}}, [how](const ArrayView& in, const ArrayView& out, const Box&) {
        detail::convert(in, out, how);
      }));
}

void unpack(const ArrayView& in, const ArrayView& out, const UnpackOptions& options) {
  UnpackOptions typed = options;
  typed.dtype = out.dtype();
  prepare(in, typed)(in, out);
}

}  // namespace bifrost
