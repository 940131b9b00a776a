#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace {

struct Addresses {
  std::uintptr_t first;
  std::uintptr_t last;
};

Addresses addresses_of(const ArrayView& array) {
  Index low = 0;
  Index high = 1;
  for (int axis = 0; axis < array.rank(); ++axis) {
    (array.strides()[axis] < 0 ? low : high) += (array.shape()[axis] - 1) * array.strides()[axis];
  }
  const auto start = reinterpret_cast<std::uintptr_t>(array.data());
  const int nbit = array.dtype().element_nbit();
  return {start + ((array.bit_offset() + low * nbit) >> 3),
          start + ((array.bit_offset() + high * nbit - 1) >> 3)};
}

}  // namespace

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  const Addresses first = addresses_of(a);
  const Addresses second = addresses_of(b);
  return first.first <= second.last && second.first <= first.last;
}

int gpu_for(const ArrayView& array) {
  return on_gpu(array.space()) && array.size() > 0 ? cuda::gpu_of(array.data()) : current_gpu();
}

ArrayView for_kernels(const ArrayView& array) {
  const auto nbyte = static_cast<std::uintptr_t>(std::max(1, array.dtype().element_nbit() / 8));
  if (reinterpret_cast<std::uintptr_t>(array.data()) % nbyte != 0) {
    fail("on a GPU, an array of {} must start at a multiple of {} bytes", array.dtype().name(),
         nbyte);
  }
  return array.relabelled(Space::cuda);
}

}  // namespace bifrost::detail
