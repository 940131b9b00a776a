#include <bifrost/core/ops/copy/copy.hpp>

namespace bifrost {

void copy(const ArrayView& in, const ArrayView& out) { Operation{Plan(in)}(in, out); }

Array copy(const ArrayView& in, Space space) {
  Array out(in.dtype(), in.shape(), space);
  copy(in, out);
  return out;
}

}  // namespace bifrost
