#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/copy/assign.hpp>
#include <bifrost/core/ops/copy/copy.hpp>
#include <bifrost/core/ops/map/map.hpp>

namespace bifrost {

void assign(const ArrayView& to, const ArrayView& from) {
  if (!to.is_writable()) detail::fail("the array is read-only, and cannot be assigned to");
  if (from.dtype().is_complex() && !to.dtype().is_complex())
    detail::fail("{} cannot go into {}, which has no imaginary part", from.dtype().name(),
                 to.dtype().name());
  const ArrayView spread = from.broadcast(to.shape());
  if (to.size() == 0) return;
  if (to.rank() == 0) return assign(to.restrided({1}, {1}), from);

  // Before it is broadcast, so that as little as can be crosses.
  const bool must_move = reaches_gpu(from.space()) != reaches_gpu(to.space());
  const bool is_plain = from.dtype() == to.dtype() && from.size() == to.size();
  if (!is_plain && (must_move || detail::may_overlap(from, to))) {
    const detail::cuda::OnGpu owner(detail::gpu_for(to));
    return assign(to, copy(from.rank() == 0 ? from.broadcast({1}) : from, to.space()));
  }
  if (from.dtype() == to.dtype()) return copy(spread, to);
  map("to = from", {{"to", to}, {"from", spread}}, {.func_name = "assign"});
}

Array astype(const ArrayView& in, DType dtype) {
  const detail::cuda::OnGpu owner(detail::gpu_for(in));
  Array out(dtype, in.shape(), in.space());
  assign(out, in);
  return out;
}

Array ones(DType dtype, const Shape& shape, Space space) {
  static constexpr float one = 1;
  if (dtype.component_nbit() == 1 && !dtype.is_unsigned())
    detail::fail("{} holds only signs, and cannot be filled with ones", dtype.name());
  Array out(dtype, shape, space);
  assign(out, ArrayView(&one, "f32", {}));
  return out;
}

Array reshape(const Array& in, Shape shape) {
  const Shape asked = shape;
  if (Index* open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    if (const Index rest = nbyte_of("u8", shape); rest > 0) *open = in.size() / rest;
  }
  if (nbyte_of("u8", shape) != in.size())
    detail::fail("shape {} cannot become {}", in.shape().to_string(), asked.to_string());
  const Array dense = in.is_contiguous() ? in : Array(static_cast<const ArrayView&>(in));
  return dense.showing(dense.reinterpreted(in.dtype(), shape));
}

}  // namespace bifrost
