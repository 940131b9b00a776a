#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/workplace.hpp>

namespace bifrost::detail {

Workplace::Workplace(const ArrayView& output) : owner_(gpu_for(output)), output_(as_seen(output)) {
  if (!output.is_writable()) fail("the output is read-only");
}

ArrayView Workplace::as_seen(const ArrayView& array) {
  if (array.data() == nullptr && array.size() > 0) fail("an array has no memory");
  if (!reaches_gpu(array.space()) || !needs_driver(array.space()))
    return array.relabelled(Space::system);
  waits_ = waits_ || array.space() != Space::cuda;
  return for_kernels(array);
}

ArrayView Workplace::input(const ArrayView& array) {
  const ArrayView seen = as_seen(array);
  const bool is_here = seen.space() == space() && gpu_for(seen) == current_gpu();
  if (is_here && !may_overlap(seen, output_)) return seen;
  const Array& copy = copies_.emplace_back(seen.dtype(), seen.shape(), space());
  if (copy.size() > 0) strided_copy(seen, copy);
  return copy;
}

void Workplace::finish() const {
  if (waits_) synchronize();
}

}  // namespace bifrost::detail
