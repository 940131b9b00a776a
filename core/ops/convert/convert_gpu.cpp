#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/ops/convert/convert.cuh>
#include <bifrost/core/ops/convert/convert_gpu.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

constexpr int output_operand = 0;
constexpr int input_operand = 1;

// Whether neighbouring threads would read different sectors, though the input has closer elements.
bool scatters_loads(const LoopNest& loops, DType from) {
  constexpr Index sector_nbit = Index{8} * 32;
  const Index stride = std::abs(loops[0].strides[input_operand]);
  for (int level = 1; level < loops.nloop() && stride * from.element_nbit() > sector_nbit;
       ++level) {
    if (loops[level].strides[input_operand] == 1 &&
        loops[0].count * from.element_nbit() >= sector_nbit) {
      return true;
    }
  }
  return false;
}

// The wider side moves 16 bytes at a time, unless more are needed to write whole bytes.
Index best_width(DType from, DType to) {
  constexpr Index most_in_registers = 16;
  const Index widest = LoopNest::widest_nbit / std::max(from.element_nbit(), to.element_nbit());
  return std::max<Index>(std::min(widest, most_in_registers), 8 / to.element_nbit());
}

void launch(LoopNest loops, Index width, const ArrayView& in, const ArrayView& out,
            const Conversion& how) {
  const DType from = in.dtype();
  const DType to = out.dtype();
  const bool exact = how.scale == 1 && !from.is_floating() && !to.is_floating() &&
                     std::max(from.component_nbit(), to.component_nbit()) > 16;
  loops.widen(width);
  const gpu::ConvertArguments arguments{loops.for_gpu<2>({out, in}), how.scale, how.symmetric};
  cuda::Program("core/ops/convert/convert.cu", {{"FROM", kernel_type(from)},
                                                {"TO", kernel_type(to)},
                                                {"WIDTH", width},
                                                {"EXACT", exact},
                                                {"LOW_BITS_FIRST", how.low_bits_first}})
      .launch("convert", loops.grid(gpu::items_per_thread), &arguments);
}

}  // namespace

void convert_on_gpu(const ArrayView& in, const ArrayView& out, const Conversion& how) {
  LoopNest loops(out.shape(), {out.strides(), in.strides()});
  loops.follow(output_operand);
  if (scatters_loads(loops, in.dtype()) && !how.low_bits_first) {
    // Transpose whichever side is smaller.
    Scratch scratch(Space::cuda);
    if (in.dtype().element_nbit() <= out.dtype().element_nbit()) {
      return convert_on_gpu(densified(in, descending_order(out.strides()), scratch), out, how);
    }
    const ArrayView dense = scratch.array(out.dtype(), out.shape(), descending_order(in.strides()));
    convert_on_gpu(in, dense, how);
    return strided_copy(dense, out);
  }

  // The odd end of one long run goes by itself, so that the rest can be wide.
  constexpr Index long_run = 4096;
  const Index width = best_width(in.dtype(), out.dtype());
  const LoopNest::Loop run = loops[0];
  const Index odd = loops.nloop() == 1 && run.count >= long_run ? run.count % width : 0;
  loops[0].count -= odd;
  const bool wide =
      loops.can_widen(output_operand, out, width) && loops.can_widen(input_operand, in, width);
  if (!wide) loops[0] = run;
  launch(loops, wide ? width : 1, in, out, how);
  if (!wide || odd == 0) return;
  const auto end_of = [&](const ArrayView& array) {
    return array.restrided({odd}, {1}, run.count - odd);
  };
  loops[0].count = odd;
  launch(loops, 1, end_of(in), end_of(out), how);
}

}  // namespace bifrost::detail
