#include <sys/mman.h>
#include <unistd.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/topology.hpp>
#include <bifrost/rings/storage.hpp>
#include <cstring>

namespace bifrost::detail {
namespace {

constexpr Index line = 64;
constexpr Index huge_page = SharedMemory::huge_page;
// Newer than the C library's headers. An older kernel refuses them, which only costs speed.
constexpr int advise_populate_read = 22;
constexpr int advise_populate_write = 23;
constexpr int advise_collapse = 25;

#if defined(__SANITIZE_THREAD__)
// The sanitizer cannot tell that two addresses are one byte, and would miss races.
constexpr bool prefer_mirror = false;
#else
constexpr bool prefer_mirror = true;
#endif

Index page_nbyte() { return sysconf(_SC_PAGESIZE); }

SharedMemory::Mapped mapping_for(bool mirror) {
  return mirror ? SharedMemory::Mapped::twice : SharedMemory::Mapped::once;
}

std::shared_ptr<std::byte> map_twice(Index nbyte) {
  try {
    return SharedMemory(nbyte, SharedMemory::Mapped::twice).memory();
  } catch (const Error&) {
    return nullptr;
  }
}

// Shared memory is rarely given huge pages unasked, but a range with one page in it can be
// collapsed into one.
void collapse_into_huge_pages(std::byte* start, Index nbyte) {
  if (nbyte % huge_page != 0) return;
  for (Index offset = 0; offset < nbyte; offset += huge_page) start[offset] = std::byte{0};
  madvise(start, nbyte, advise_collapse);
}

void fault_in(std::byte* start, Index nbyte) {
  if (madvise(start, nbyte, advise_populate_write) == 0) return;
  const Index page = page_nbyte();
  for (Index offset = 0; offset < nbyte; offset += page) start[offset] = std::byte{0};
}

bool wants_mirror(Index nringlet, const RingOptions& options) {
  return nringlet == 1 && (options.storage == RingStorage::mirrored ||
                           (options.storage == RingStorage::automatic && prefer_mirror));
}

// 0 unless the ring is to be device memory that is mapped twice.
Index gpu_granularity(Index nringlet, const RingOptions& options) {
  const bool applies = on_gpu(options.space) && wants_mirror(nringlet, options);
  return applies ? cuda::mirror_granularity(options.gpu) : 0;
}

}  // namespace

Rows SpanBuffer::rows(Index nringlet, Index nbyte, Space space, int gpu) {
  const Index stride = round_up(nbyte, line);
  if (const Index needed = checked_product(stride, nringlet); needed > nbyte_) {
    const cuda::OnGpu owner(needs_driver(space) ? gpu : current_gpu());
    memory_ = allocate(needed, space);
    nbyte_ = needed;
  }
  return {memory_.get(), stride};
}

Index Storage::rounded_capacity(Index capacity, Index nringlet, const RingOptions& options) {
  if (const Index granule = gpu_granularity(nringlet, options)) return round_up(capacity, granule);
  if (nringlet > 1) return round_up(capacity, line);
  return round_up(capacity, capacity >= 2 * huge_page ? huge_page : page_nbyte());
}

Storage::Storage(Index capacity, Index nringlet, const RingOptions& options, bool is_shareable)
    : capacity_(rounded_capacity(capacity, nringlet, options)),
      nringlet_(nringlet),
      // Ringlets a power of two apart would compete for the same cache sets.
      stride_(nringlet > 1 && capacity_ % 1024 == 0 ? capacity_ + line : capacity_) {
  const Index nbyte = checked_product(stride_, nringlet);
  claim_ = options.budget.claim(nbyte, fmt::format("ring '{}'", options.name));
  const bool must_mirror = options.storage == RingStorage::mirrored;
  if (must_mirror && nringlet > 1) fail("ring '{}' cannot mirror ringlets", options.name);

  const cuda::OnGpu owner(needs_driver(options.space) ? options.gpu : current_gpu());
  concerning(fmt::format("ring '{}'", options.name), [&] {
    if (!on_gpu(options.space)) return allocate_on_host(nbyte, options, is_shareable);
    gpu_ = options.gpu;
    mirrored_ = gpu_granularity(nringlet, options) > 0;
    memory_ = mirrored_ ? cuda::allocate_mirrored(nbyte) : allocate(nbyte, Space::cuda);
  });
  if (must_mirror && !mirrored_) fail("ring '{}' cannot map its memory twice", options.name);
  if (!gpu_) numa_nodes_ = numa_nodes_of(memory_.get(), nbyte);
}

Storage::Storage(const Layout& layout, const Descriptor& file)
    : capacity_(layout.capacity),
      nringlet_(layout.nringlet),
      stride_(layout.stride),
      mirrored_(layout.mirrored) {
  if (capacity_ < 1 || nringlet_ < 1 || stride_ < capacity_ ||
      (mirrored_ && (nringlet_ > 1 || stride_ > capacity_)))
    fail("the layout of the shared memory makes no sense");
  const Index nbyte = checked_product(stride_, nringlet_);
  memory_ = SharedMemory(file, nbyte, SharedMemory::Access::read, mapping_for(mirrored_)).memory();
  madvise(memory_.get(), mirrored_ ? 2 * nbyte : nbyte, advise_populate_read);
}

Storage Storage::shifted(Index shift) const {
  Storage result = *this;
  result.shift_ = (shift_ + shift % capacity_ + capacity_) % capacity_;
  return result;
}

void Storage::allocate_on_host(Index nbyte, const RingOptions& options, bool is_shareable) {
  const bool pinned = needs_driver(options.space);
  const bool mirror = wants_mirror(nringlet_, options);
  if (is_shareable) {
    shared_ = std::make_shared<SharedMemory>(nbyte, mapping_for(mirror));
    shared_->seal(SharedMemory::Access::read);
    memory_ = shared_->memory();
  } else if (mirror) {
    memory_ = map_twice(nbyte);
  }
  mirrored_ = mirror && memory_;
  if (!memory_) memory_ = allocate(nbyte, options.space);
  if (pinned && !mirrored_) return;
  if (options.core) place_memory(memory_.get(), nbyte, *options.core);
  if (mirrored_ || shared_) collapse_into_huge_pages(memory_.get(), nbyte);
  fault_in(memory_.get(), mirrored_ ? 2 * nbyte : nbyte);
  if (pinned) memory_ = cuda::pin_mirrored(memory_, nbyte);
}

void Storage::copy(Rows from, Rows to, Index nbyte) const {
  if (gpu_) {
    // Only its own GPU is given access to memory that is mapped twice.
    const cuda::OnGpu owner(*gpu_);
    return cuda::copy_rows(from, to, nringlet_, nbyte);
  }
  for (Index row = 0; row < nringlet_ && nbyte > 0; ++row) {
    std::memcpy(to.data + row * to.stride, from.data + row * from.stride, nbyte);
  }
}

void Storage::read(Index offset, Index nbyte, Rows into) const {
  const Index first = std::min(nbyte, capacity_ - position_of(offset));
  copy(in_place(offset, first), into, first);
  copy({memory_.get(), stride_}, {into.data + first, into.stride}, nbyte - first);
}

void Storage::write(Index offset, Index nbyte, Rows from) const {
  const Index first = std::min(nbyte, capacity_ - position_of(offset));
  copy(from, in_place(offset, first), first);
  copy({from.data + first, from.stride}, {memory_.get(), stride_}, nbyte - first);
}

void Storage::copy_from(const Storage& other, Range offsets) const {
  for (Index offset = offsets.begin; offset < offsets.end;) {
    const Index nbyte = std::min(offsets.end - offset, other.capacity_ - other.position_of(offset));
    write(offset, nbyte, other.in_place(offset, nbyte));
    offset += nbyte;
  }
}

}  // namespace bifrost::detail
