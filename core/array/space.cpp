#include <sys/mman.h>

#include <array>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/space.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace bifrost {
namespace {

constexpr std::array<std::string_view, 4> space_names{"system", "cuda", "cuda_host",
                                                      "cuda_managed"};
constexpr std::int64_t huge_page = 2 << 20;
constexpr std::size_t vector_alignment = 128;

std::shared_ptr<std::byte> allocate_through_driver(std::int64_t nbyte, Space space) {
  namespace cuda = detail::cuda;
  const auto memory = cuda::allocate(space == Space::cuda        ? cuda::Memory::device
                                     : space == Space::cuda_host ? cuda::Memory::pinned
                                                                 : cuda::Memory::managed,
                                     nbyte);
  if (space == Space::cuda_host) {
    std::memset(memory.get(), 0, nbyte);
  } else {
    // Another thread may be the first to write to it.
    cuda::zero_now(memory.get(), nbyte);
  }
  return memory;
}

}  // namespace

std::string_view to_string(Space space) { return space_names.at(static_cast<std::size_t>(space)); }

Space parse_space(std::string_view name) {
  for (std::size_t i = 0; i < space_names.size(); ++i) {
    if (space_names[i] == name) return static_cast<Space>(i);
  }
  detail::fail("there is no memory space '{}': use system, cuda, cuda_host or cuda_managed", name);
}

bool detail::needs_driver(Space space) {
  return space != Space::system && cuda::available_or_notice();
}

std::shared_ptr<std::byte> detail::allocate(std::int64_t nbyte, Space space) {
  if (needs_driver(space)) return allocate_through_driver(nbyte, space);
  if (nbyte < huge_page) {
    void* memory = nullptr;
    const auto size = static_cast<std::size_t>(nbyte);
    if (posix_memalign(&memory, vector_alignment, size) == 0) {
      std::memset(memory, 0, size);
      return {static_cast<std::byte*>(memory), [](std::byte* start) { std::free(start); }};
    }
  } else {
    // The extra huge page lets the start be moved up to a boundary.
    std::size_t room = round_up(nbyte, huge_page) + huge_page;
    void* mapping = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping != MAP_FAILED) {
      madvise(mapping, room, MADV_HUGEPAGE);
      const auto unmap = [mapping, room](std::byte*) { munmap(mapping, room); };
      return {static_cast<std::byte*>(std::align(huge_page, nbyte, mapping, room)), unmap};
    }
  }
  fail("cannot allocate {} of {} memory", format_bytes(nbyte), to_string(space));
}

}  // namespace bifrost
