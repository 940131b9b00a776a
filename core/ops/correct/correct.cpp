#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/correct/correct.cuh>
#include <bifrost/core/ops/correct/correct.hpp>
#include <bifrost/core/ops/filter/overlap_save.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

template <class Element>
void gather_inputs(const ArrayView& in, const std::vector<Index>& offsets, const ArrayView& out) {
  Element* next = pointer_to<Element>(out);
  for (Index frame = 0; frame < out.shape()[0]; ++frame) {
    for (Index channel = 0; channel < out.shape()[1]; ++channel) {
      const Element* first =
          pointer_to<Element>(in) + frame * in.strides()[0] + channel * in.strides()[1];
      for (const Index offset : offsets) *next++ = first[offset];
    }
  }
}

// `in` has the channels of `shape`, and starts at its first frame.
ArrayView shifted(ArrayView in, const std::vector<Index>& shifts, const Shape& shape,
                  Scratch& scratch) {
  const auto [least, most] = std::ranges::minmax(shifts);
  if (least == most) return in.slice(0, least, least + shape[0]);
  in = in.slice(0, 0, most + shape[0]);
  if (const int nbit = in.dtype().element_nbit(); nbit < 8 || nbit > 64)
    in = converted(in, DType().with_complex(in.dtype().is_complex()), natural_order(4), scratch);
  std::vector<Index> offsets(shifts.size());
  for (Index i = 0; i < std::ssize(shifts); ++i)
    offsets[i] = offset_of({shifts[i], 0, i / shape[3], i % shape[3]}, in.strides());
  const ArrayView out = scratch.array(in.dtype(), shape);
  switch (in.dtype().element_nbit()) {
    case 8: gather_inputs<std::uint8_t>(in, offsets, out); break;
    case 16: gather_inputs<std::uint16_t>(in, offsets, out); break;
    case 32: gather_inputs<std::uint32_t>(in, offsets, out); break;
    default: gather_inputs<std::uint64_t>(in, offsets, out);
  }
  return out;
}

}  // namespace

Correction::Correction(const Array& factors, std::vector<std::int64_t> shifts, Space space)
    : factors_(on_gpu(space) ? uploaded(factors) : factors), shifts_(std::move(shifts)) {
  if (on_gpu(space))
    shifts_on_gpu_ = uploaded({shifts_.data(), "i64", {factors.shape()[1], factors.shape()[2]}});
}

void Correction::apply_to_tile(const ArrayView& in, const ArrayView& out, const Box& box) const {
  Scratch scratch;
  const ArrayView samples =
      shifted(in.window(box.with(0, box.begin[0], in.shape()[0] - box.begin[0])), shifts_,
              box.extent, scratch);
  const Index size = samples.size() / box.extent[0];
  const float* factors = pointer_to<float>(factors_.slice(0, box.begin[1], box.end(1)));
  const auto multiply = [&](const ArrayView& dense) {
    convert(samples, dense);
    for (Index frame = 0; frame < box.extent[0]; ++frame) {
      auto* values = pointer_to<float>(dense.slice(0, frame, frame + 1));
      if (dense.dtype().is_complex())
        apply_response(values, factors, size);
      else
        std::transform(values, values + size, factors, values, std::multiplies());
    }
  };
  write_densely(out.window(box), natural_order(4), multiply);
}

void Correction::apply(const ArrayView& in, const ArrayView& out, WorkerPool& pool) const {
  if (out.size() == 0) return;
  const Shape& shape = out.shape();
  if (on_gpu(out.space())) {
    const ArrayView factors = *broadcast_to(factors_, shape);
    const ArrayView shifts = *broadcast_to(shifts_on_gpu_, shape);
    LoopNest loops(shape, {out.strides(), in.strides(), factors.strides(), shifts.strides()});
    loops.follow(0);
    const gpu::CorrectArguments arguments{loops.for_gpu<4>({out, in, factors, shifts}),
                                          in.strides()[0]};
    return cuda::Program("core/ops/correct/correct.cu", {{"FROM", kernel_type(in.dtype())}})
        .launch("correct", loops.grid(1), &arguments);
  }
  constexpr Index tile_size = 1 << 15;
  const Index nchan = std::clamp<Index>(tile_size / (shape[2] * shape[3]), 1, shape[1]);
  const Index nframe = std::max<Index>(1, tile_size / (nchan * shape[2] * shape[3]));
  const Index nacross = divide_up(shape[1], nchan);
  pool.run(divide_up(shape[0], nframe) * nacross, [&](Index task) {
    const Index frame = task / nacross * nframe;
    const Index channel = task % nacross * nchan;
    apply_to_tile(in, out,
                  Box::whole(shape)
                      .with(0, frame, std::min(nframe, shape[0] - frame))
                      .with(1, channel, std::min(nchan, shape[1] - channel)));
  });
}

}  // namespace bifrost::detail
