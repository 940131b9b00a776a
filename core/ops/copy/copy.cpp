#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/ops/copy/copy.hpp>

namespace bifrost {

void copy(const ArrayView& in, const ArrayView& out) {
  // One upload needs no pinned buffers of its own, which are slow to allocate.
  const bool uploads = !reaches_gpu(in.space()) && detail::on_gpu(out.space());
  if (uploads && in.dtype() == out.dtype() && in.shape() == out.shape() && out.is_writable()) {
    return detail::strided_copy(in, detail::for_kernels(out));
  }
  Operation{Plan(in)}(in, out);
}

Array copy(const ArrayView& in, Space space) {
  Array out(in.dtype(), in.shape(), space);
  copy(in, out);
  return out;
}

}  // namespace bifrost
