// The driver's calls that allocate, map and copy.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bifrost/tests/emulator/machine.hpp>
#include <bifrost/tests/emulator/memory.hpp>
#include <bifrost/tests/emulator/protection.hpp>
#include <cstring>
#include <map>

namespace emulated {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t alignment = 256;
constexpr std::size_t guard_nbyte = 1 << 20;
// Far less than a real GPU's 2 MiB, so that the small rings of tests wrap.
constexpr std::size_t granule = 2 * page;
constexpr char poison = -1;
constexpr char canary = 0x5A;

enum class Kind : std::uint8_t { device, managed, pinned, registered, reserved };

struct Region {
  Kind kind;
  int gpu;
  std::size_t nbyte;
  /// For an allocation, the pages that hold it and its margins.
  char* pages = nullptr;
  std::size_t pages_nbyte = 0;
  /// For a reservation, the physical memory that each mapped part has.
  std::map<char*, std::shared_ptr<struct Physical>> mappings{};
};

std::map<char*, Region>& regions() {
  static auto* const instance = new std::map<char*, Region>;
  return *instance;
}

std::size_t& used_nbyte(int gpu) {
  static auto* const used = new std::map<int, std::size_t>;
  return (*used)[gpu];
}

std::size_t total_nbyte() { return setting("MEMORY_MIB", 4096) << 20; }

struct Physical {
  int file = memfd_create("emulated-gpu", MFD_CLOEXEC);
  int gpu;
  std::size_t nbyte;

  Physical(int owner, std::size_t size) : gpu(owner), nbyte(size) { used_nbyte(gpu) += nbyte; }
  Physical(const Physical&) = delete;
  Physical& operator=(const Physical&) = delete;
  ~Physical() {
    close(file);
    used_nbyte(gpu) -= nbyte;
  }
};

char* pointer(CUdeviceptr address) { return reinterpret_cast<char*>(address); }
std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

char* reserve(std::size_t nbyte) {
  void* start = mmap(nullptr, nbyte, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

// The region that has any of these bytes.
std::pair<char* const, Region>* region_of(const void* start, std::size_t nbyte = 1) {
  char* first = const_cast<char*>(static_cast<const char*>(start));
  auto found = regions().lower_bound(first + nbyte);
  if (found == regions().begin()) return nullptr;
  --found;
  return found->first + found->second.nbyte > first ? &*found : nullptr;
}

// It ends as near to an unmapped page as its alignment allows, with canaries in what is left.
CUresult allocate(Kind kind, std::size_t nbyte, void* result) {
  return in_context([&] {
    const int gpu = current_gpu();
    if (nbyte == 0) return CUDA_ERROR_INVALID_VALUE;
    if (nbyte > total_nbyte() - (kind == Kind::device ? used_nbyte(gpu) : 0))
      return CUDA_ERROR_OUT_OF_MEMORY;
    const std::size_t pages_nbyte = round_up(round_up(nbyte, alignment) + alignment, page);
    char* pages = reserve(pages_nbyte + 2 * guard_nbyte) + guard_nbyte;
    mprotect(pages, pages_nbyte, PROT_READ | PROT_WRITE);
    char* start = pages + pages_nbyte - round_up(nbyte, alignment);
    std::memset(start - alignment, canary, pages + pages_nbyte - start + alignment);
    std::memset(start, poison, nbyte);
    if (kind == Kind::device) {
      give_to_gpu(pages, pages_nbyte, gpu);
      used_nbyte(gpu) += nbyte;
    }
    regions().emplace(start, Region{kind, gpu, nbyte, pages, pages_nbyte});
    std::memcpy(result, static_cast<void*>(&start), sizeof(start));
    return CUDA_SUCCESS;
  });
}

// It does not wait for work that still uses the memory, since nothing promises that.
CUresult release(void* start, std::initializer_list<Kind> kinds) {
  return in_context([&] {
    const auto found = regions().find(static_cast<char*>(start));
    if (found == regions().end() || std::ranges::count(kinds, found->second.kind) == 0 ||
        !found->second.mappings.empty()) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    const Region& region = found->second;
    if (region.kind == Kind::device) used_nbyte(region.gpu) -= region.nbyte;
    if (region.pages != nullptr)
      munmap(region.pages - guard_nbyte, region.pages_nbyte + 2 * guard_nbyte);
    regions().erase(found);
    return CUDA_SUCCESS;
  });
}

// Ordinary host memory will do, but not a range that is partly something else.
bool can_copy(const void* start, std::size_t nbyte) {
  const auto* found = region_of(start, nbyte);
  if (found == nullptr) return true;
  const auto& [first, region] = *found;
  return first <= start && static_cast<const char*>(start) + nbyte <= first + region.nbyte &&
         (region.kind != Kind::reserved || region.gpu == current_gpu());
}

}  // namespace

void check_margins(int gpu) {
  const auto is_intact = [](const char* begin, const char* end) {
    return std::all_of(begin, end, [](char byte) { return byte == canary; });
  };
  for (const auto& [start, region] : regions()) {
    if (region.kind != Kind::device || region.gpu != gpu) continue;
    if (!is_intact(start - alignment, start) ||
        !is_intact(start + region.nbyte, region.pages + region.pages_nbyte)) {
      abandon(CUDA_ERROR_ILLEGAL_ADDRESS);
    }
  }
}

bool is_reachable(const void* start, std::size_t nbyte, int gpu) {
  const auto* found = region_of(start, nbyte);
  if (found == nullptr || !can_copy(start, nbyte)) return false;
  const Region& region = found->second;
  return region.kind == Kind::managed ||
         (region.gpu == gpu && (region.kind == Kind::device || region.kind == Kind::reserved));
}

}  // namespace emulated

using namespace emulated;

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  return allocate(Kind::device, bytesize, dptr);
}
CUresult cuMemAllocManaged(CUdeviceptr* dptr, size_t bytesize, unsigned /*flags*/) {
  return allocate(Kind::managed, bytesize, dptr);
}
CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned /*Flags*/) {
  return allocate(Kind::pinned, bytesize, static_cast<void*>(pp));
}
CUresult cuMemFree(CUdeviceptr dptr) {
  return release(pointer(dptr), {Kind::device, Kind::managed});
}
CUresult cuMemFreeHost(void* p) { return release(p, {Kind::pinned}); }
CUresult cuMemHostUnregister(void* p) { return release(p, {Kind::registered}); }
CUresult cuMemAddressFree(CUdeviceptr ptr, size_t /*size*/) {
  return release(pointer(ptr), {Kind::reserved});
}

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned /*Flags*/) {
  return in_context([&] {
    if (region_of(p, bytesize) != nullptr) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    regions().emplace(static_cast<char*>(p), Region{Kind::registered, current_gpu(), bytesize});
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*dev*/) {
  *bytes = total_nbyte();
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] {
    *total = total_nbyte();
    *free = *total - used_nbyte(current_gpu());
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  const std::lock_guard lock(machine().mutex);
  const auto* found = region_of(pointer(ptr));
  if (found == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const Kind kind = found->second.kind;
  int& answer = *static_cast<int*>(data);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: answer = found->second.gpu; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: answer = kind == Kind::managed ? 1 : 0; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      answer = kind == Kind::pinned || kind == Kind::registered ? CU_MEMORYTYPE_HOST
                                                                : CU_MEMORYTYPE_DEVICE;
      break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* /*prop*/,
                                       CUmemAllocationGranularity_flags /*option*/) {
  *granularity = granule;
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* prop, unsigned long long /*flags*/) {
  return in_context([&] {
    if (size == 0 || size % granule != 0) return CUDA_ERROR_INVALID_VALUE;
    if (size > total_nbyte() - used_nbyte(prop->location.id)) return CUDA_ERROR_OUT_OF_MEMORY;
    auto memory = std::make_shared<Physical>(prop->location.id, size);
    if (ftruncate(memory->file, static_cast<off_t>(size)) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
    *handle =
        reinterpret_cast<CUmemGenericAllocationHandle>(new std::shared_ptr(std::move(memory)));
    return CUDA_SUCCESS;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return in_context([&] {
    delete reinterpret_cast<std::shared_ptr<Physical>*>(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* ptr, size_t size, size_t /*alignment*/,
                             CUdeviceptr /*addr*/, unsigned long long /*flags*/) {
  return in_context([&] {
    if (size % granule != 0) return CUDA_ERROR_INVALID_VALUE;
    char* start = reserve(size + 2 * guard_nbyte) + guard_nbyte;
    regions().emplace(start, Region{Kind::reserved, current_gpu(), size, start, size});
    *ptr = reinterpret_cast<CUdeviceptr>(start);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long /*flags*/) {
  return in_context([&] {
    const auto& memory = *reinterpret_cast<std::shared_ptr<Physical>*>(handle);
    auto* found = region_of(pointer(ptr));
    if (found == nullptr || found->second.kind != Kind::reserved || !can_copy(pointer(ptr), size) ||
        offset != 0 || size != memory->nbyte || (pointer(ptr) - found->first) % granule != 0 ||
        !found->second.mappings.emplace(pointer(ptr), memory).second) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    // A new mapping has no access until it is given some.
    void* mapped =
        mmap(pointer(ptr), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory->file, 0);
    mprotect(std::memset(mapped, poison, size), size, PROT_NONE);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc* desc,
                        size_t /*count*/) {
  return in_context([&] {
    give_to_gpu(pointer(ptr), size, desc->location.id);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
  return in_context([&] {
    auto* found = region_of(pointer(ptr));
    if (found == nullptr || found->second.mappings.erase(pointer(ptr)) == 0)
      return CUDA_ERROR_INVALID_VALUE;
    mprotect(pointer(ptr), size, PROT_NONE);
    return CUDA_SUCCESS;
  });
}

// Even a copy of pageable memory is left for later: it "might be synchronous", and no more.
CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  return in_context([&] {
    if (!can_copy(pointer(dst), ByteCount) || !can_copy(pointer(src), ByteCount))
      return CUDA_ERROR_INVALID_VALUE;
    return queue_transfer(hStream, [=] { std::memcpy(pointer(dst), pointer(src), ByteCount); });
  });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* pCopy, CUstream hStream) {
  return in_context([&, copy = *pCopy] {
    const auto is_valid = [&](CUmemorytype type, CUdeviceptr start, std::size_t pitch) {
      return type == CU_MEMORYTYPE_UNIFIED && pitch >= copy.WidthInBytes &&
             can_copy(pointer(start), (copy.Height - 1) * pitch + copy.WidthInBytes);
    };
    // Within one GPU it "may fail for pitches not computed by cuMemAllocPitch".
    const bool refused = is_reachable(pointer(copy.srcDevice), 1, current_gpu()) &&
                         is_reachable(pointer(copy.dstDevice), 1, current_gpu()) &&
                         (copy.srcPitch | copy.dstPitch) % 128 != 0;
    if (refused || !is_valid(copy.srcMemoryType, copy.srcDevice, copy.srcPitch) ||
        !is_valid(copy.dstMemoryType, copy.dstDevice, copy.dstPitch)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    return queue_transfer(hStream, [copy] {
      for (std::size_t row = 0; row < copy.Height; ++row) {
        std::memcpy(pointer(copy.dstDevice + row * copy.dstPitch),
                    pointer(copy.srcDevice + row * copy.srcPitch), copy.WidthInBytes);
      }
    });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  return in_context([&] {
    if (!is_reachable(pointer(dstDevice), N, current_gpu())) return CUDA_ERROR_INVALID_VALUE;
    return queue_transfer(hStream, [=] { std::memset(pointer(dstDevice), uc, N); });
  });
}
