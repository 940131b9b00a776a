#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/convert/convert_cpu.hpp>
#include <bifrost/core/ops/convert/convert_gpu.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {

void convert(const ArrayView& in, const ArrayView& out, const Conversion& how) {
  const DType from = in.dtype();
  const DType to = out.dtype();
  if (from == to && how.scale == 1 && !how.symmetric && !how.low_bits_first) {
    return strided_copy(in, out);
  }
  if (out.size() == 0) return;
  if (on_gpu(out.space())) return convert_on_gpu(in, out, how);

  constexpr Index long_row = 64;
  Loops loops(out.shape(), in.strides(), out.strides());
  const Loops::Loop row = loops.take_innermost();
  if (row.from_stride == 1 && row.to_stride == 1 && row.count >= long_row &&
      from.element_nbit() >= 8 && to.element_nbit() >= 8) {
    loops.run([&](Index from_offset, Index to_offset) {
      convert_components(in.data() + from_offset * (from.element_nbit() / 8), from,
                         out.data() + to_offset * (to.element_nbit() / 8), to,
                         row.count * from.ncomponent(), how);
    });
    return;
  }

  // Rearrange whichever side is smaller.
  const bool keep_input = from.element_nbit() > to.element_nbit() || how.low_bits_first;
  const Shape order = descending_order((keep_input ? in : out).strides());
  Scratch scratch;
  const ArrayView dense_in = densified(in, order, scratch);
  write_densely(out, order, [&](const ArrayView& dense_out) {
    convert_components(dense_in.data(), from, dense_out.data(), to, in.size() * from.ncomponent(),
                       how);
  });
}

ArrayView converted(const ArrayView& array, DType dtype, const Shape& order, Scratch& scratch) {
  if (array.dtype() == dtype) return densified(array, order, scratch);
  const ArrayView dense = scratch.array(dtype, array.shape(), order);
  convert(array, dense);
  return dense;
}

std::unique_ptr<Stage> conversion_stage(DType dtype, const Conversion& how) {
  return strided_kernel(dtype, {}, [how](const ArrayView& in, const ArrayView& out, const Box&) {
    convert(in, out, how);
  });
}

}  // namespace bifrost::detail
