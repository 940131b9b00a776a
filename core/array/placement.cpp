#include <fcntl.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/descriptor.hpp>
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

// The kernel says no, where a load would fault.
bool host_can_read(const void* address) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_message(errno));
  const Descriptor out(ends[0]);
  const Descriptor in(ends[1]);
  return write(in.get(), address, 1) == 1;
}

}  // namespace

Space space_of(const void* address) {
  if (const auto kind = cuda::available() ? cuda::driver().kind_of(address) : std::nullopt) {
    return kind == cuda::Memory::device   ? Space::cuda
           : kind == cuda::Memory::pinned ? Space::cuda_host
                                          : Space::cuda_managed;
  }
  if (host_can_read(address)) return Space::system;
  fail("address {} is not in the host's memory{}", address,
       cuda::available() ? ", or in a GPU's" : ", and no GPU is in use");
}

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  const Addresses first = addresses_of(a);
  const Addresses second = addresses_of(b);
  return first.first <= second.last && second.first <= first.last;
}

int gpu_for(const ArrayView& array) {
  const bool has_memory = array.size() > 0 && !cuda::Rehearsal::active();
  return on_gpu(array.space()) && has_memory ? cuda::gpu_of(array.data()) : current_gpu();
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
