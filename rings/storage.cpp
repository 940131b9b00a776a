#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/topology.hpp>
#include <bifrost/rings/storage.hpp>
#include <cstring>

namespace bifrost::detail {
namespace {

constexpr Index line = 64;
constexpr Index huge_page = 2 << 20;
// Newer than the C library's headers. An older kernel refuses them, which only costs speed.
constexpr int advise_populate_write = 23;
constexpr int advise_collapse = 25;

#if defined(__SANITIZE_THREAD__)
// The sanitizer cannot tell that two addresses are one byte, and would miss races.
constexpr bool prefer_mirror = false;
#else
constexpr bool prefer_mirror = true;
#endif

Index page_nbyte() { return sysconf(_SC_PAGESIZE); }

// Sizing an anonymous file past this limit would raise SIGXFSZ.
bool within_file_size_limit(Index nbyte) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(nbyte) <= limit.rlim_cur;
}

std::shared_ptr<std::byte> map_twice(Index nbyte) {
  if (!within_file_size_limit(nbyte)) return nullptr;
  // The range stays reserved while it is mapped over, so nothing else can land in it.
  std::size_t room = 2 * nbyte + huge_page;
  void* range = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return nullptr;
  const auto unmap = [range, room](std::byte*) { munmap(range, room); };
  std::shared_ptr<std::byte> memory(
      static_cast<std::byte*>(std::align(huge_page, 2 * nbyte, range, room)), unmap);
  const int file = memfd_create("bifrost-ring", MFD_CLOEXEC);
  if (file < 0) return nullptr;
  const auto map_at = [&](std::byte* place) {
    return mmap(place, nbyte, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) !=
           MAP_FAILED;
  };
  const bool mapped =
      ftruncate(file, nbyte) == 0 && map_at(memory.get()) && map_at(memory.get() + nbyte);
  close(file);
  return mapped ? memory : nullptr;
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

Storage::Storage(Index capacity, Index nringlet, const RingOptions& options)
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
    if (!on_gpu(options.space))
      return allocate_on_host(nbyte, wants_mirror(nringlet, options), options);
    gpu_ = options.gpu;
    mirrored_ = gpu_granularity(nringlet, options) > 0;
    memory_ = mirrored_ ? cuda::allocate_mirrored(nbyte) : allocate(nbyte, Space::cuda);
  });
  if (must_mirror && !mirrored_) fail("ring '{}' cannot map its memory twice", options.name);
  if (!gpu_) numa_nodes_ = numa_nodes_of(memory_.get(), nbyte);
}

void Storage::allocate_on_host(Index nbyte, bool mirror, const RingOptions& options) {
  const bool pinned = needs_driver(options.space);
  if (mirror) memory_ = map_twice(nbyte);
  mirrored_ = memory_ != nullptr;
  if (!mirrored_) memory_ = allocate(nbyte, options.space);
  if (pinned && !mirrored_) return;
  if (options.core) place_memory(memory_.get(), nbyte, *options.core);
  if (mirrored_) collapse_into_huge_pages(memory_.get(), nbyte);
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
  const Index first = std::min(nbyte, capacity_ - offset % capacity_);
  copy(in_place(offset, first), into, first);
  copy(in_place(0, 0), {into.data + first, into.stride}, nbyte - first);
}

void Storage::write(Index offset, Index nbyte, Rows from) const {
  const Index first = std::min(nbyte, capacity_ - offset % capacity_);
  copy(from, in_place(offset, first), first);
  copy({from.data + first, from.stride}, in_place(0, 0), nbyte - first);
}

void Storage::copy_from(const Storage& other, Range offsets) const {
  for (Index offset = offsets.begin; offset < offsets.end;) {
    const Index nbyte = std::min(offsets.end - offset, other.capacity_ - offset % other.capacity_);
    write(offset, nbyte, other.in_place(offset, nbyte));
    offset += nbyte;
  }
}

}  // namespace bifrost::detail
