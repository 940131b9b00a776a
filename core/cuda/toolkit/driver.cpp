#include <cuda.h>

#include <array>
#include <atomic>
#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/cuda/toolkit/shared_library.hpp>
#include <bifrost/core/host/fail.hpp>
#include <mutex>

namespace bifrost::detail::cuda {
namespace {

constexpr int oldest_version = 12000;

CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
CUstream as_stream(Handle stream) { return static_cast<CUstream>(stream); }
CUevent as_event(Handle event) { return static_cast<CUevent>(event); }

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

class ToolkitDriver final : public Driver {
 public:
  ToolkitDriver() {
    CALL(cuDriverGetVersion, &version_);
    if (version_ < oldest_version) {
      fail("the NVIDIA driver is too old: it supports CUDA {}.{}, and 12.0 (driver 525) is needed",
           version_ / 1000, version_ % 1000 / 10);
    }
    const CUresult result = cuInit(0);
    int count = 0;
    if (result != CUDA_ERROR_NO_DEVICE) {
      check(result, "starting the NVIDIA driver");
      CALL(cuDeviceGetCount, &count);
    }
    if (count == 0) fail("the NVIDIA driver finds no GPU: see nvidia-smi and CUDA_VISIBLE_DEVICES");
    contexts_ = std::vector<std::atomic<CUcontext>>(count);
  }

  int version() const override { return version_; }

  std::vector<GpuInfo> list_gpus() const override {
    std::vector<GpuInfo> gpus;
    for (int gpu = 0; gpu < std::ssize(contexts_); ++gpu) {
      std::array<char, 256> name{};
      std::array<char, 32> bus{};
      std::size_t nbyte = 0;
      CALL(cuDeviceGetName, name.data(), name.size() - 1, device(gpu));
      CALL(cuDeviceGetPCIBusId, bus.data(), bus.size() - 1, device(gpu));
      CALL(cuDeviceTotalMem, &nbyte, device(gpu));
      gpus.push_back({name.data(), bus.data(),
                      10 * attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                      static_cast<Size>(nbyte)});
    }
    return gpus;
  }

  void enter(int gpu) override { CALL(cuCtxSetCurrent, context(gpu)); }

  void visit(int gpu, FunctionRef<void()> action) override {
    CALL(cuCtxPushCurrent, context(gpu));
    CUcontext left = nullptr;
    try {
      action();
    } catch (...) {
      cuCtxPopCurrent(&left);
      throw;
    }
    CALL(cuCtxPopCurrent, &left);
  }

  void sleep_in_waits(int gpu) override {
    CALL(cuDevicePrimaryCtxSetFlags, device(gpu), CU_CTX_SCHED_BLOCKING_SYNC);
  }

  void synchronize_all() override {
    for (int gpu = 0; gpu < std::ssize(contexts_); ++gpu) {
      if (contexts_[gpu] != nullptr)
        visit(gpu, [this] { check(cuCtxSynchronize(), "work on the GPU"); });
    }
  }

  void* allocate(Memory kind, Size nbyte) override {
    void* start = nullptr;
    CUdeviceptr place = 0;
    const CUresult result =
        kind == Memory::pinned   ? cuMemHostAlloc(&start, nbyte, CU_MEMHOSTALLOC_PORTABLE)
        : kind == Memory::device ? cuMemAlloc(&place, nbyte)
                                 : cuMemAllocManaged(&place, nbyte, CU_MEM_ATTACH_GLOBAL);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "allocating memory");
    return kind == Memory::pinned ? start : reinterpret_cast<void*>(place);
  }

  void release(Memory kind, void* start) override {
    check(kind == Memory::pinned ? cuMemFreeHost(start) : cuMemFree(address(start)),
          "freeing memory");
  }

  Size free_nbyte() override {
    std::size_t unused = 0;
    std::size_t total = 0;
    CALL(cuMemGetInfo, &unused, &total);
    return static_cast<Size>(unused);
  }

  int gpu_of(const void* device_memory) override {
    int gpu = 0;
    check(cuPointerGetAttribute(&gpu, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address(device_memory)),
          "finding the GPU that holds an array");
    return gpu;
  }

  std::optional<Memory> kind_of(const void* memory) override {
    unsigned type = 0;
    const CUresult result =
        cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address(memory));
    if (result == CUDA_ERROR_INVALID_VALUE) return std::nullopt;
    check(result, "finding where an array lies");
    unsigned is_managed = 0;
    CALL(cuPointerGetAttribute, &is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address(memory));
    return is_managed != 0              ? Memory::managed
           : type == CU_MEMORYTYPE_HOST ? Memory::pinned
                                        : Memory::device;
  }

  void pin(void* start, Size nbyte) override {
    CALL(cuMemHostRegister, start, nbyte, CU_MEMHOSTREGISTER_PORTABLE);
  }
  void unpin(void* start) override { CALL(cuMemHostUnregister, start); }

  Size mirror_granularity(int gpu) override {
    if (attribute(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0) return 0;
    const CUmemAllocationProp properties = properties_on(gpu);
    std::size_t granularity = 0;
    CALL(cuMemGetAllocationGranularity, &granularity, &properties,
         CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return static_cast<Size>(granularity);
  }

  void* map_twice(int gpu, Size nbyte) override {
    const CUmemAllocationProp properties = properties_on(gpu);
    CUmemGenericAllocationHandle memory = 0;
    CUresult result = cuMemCreate(&memory, nbyte, &properties, 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "cuMemCreate");

    CUdeviceptr start = 0;
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    result = cuMemAddressReserve(&start, 2 * nbyte, 0, 0, 0);
    if (result == CUDA_SUCCESS) result = cuMemMap(start, nbyte, 0, memory, 0);
    if (result == CUDA_SUCCESS) result = cuMemMap(start + nbyte, nbyte, 0, memory, 0);
    if (result == CUDA_SUCCESS) result = cuMemSetAccess(start, 2 * nbyte, &access, 1);
    // From here on the mappings keep the memory alive.
    cuMemRelease(memory);
    if (result != CUDA_SUCCESS && start != 0) unmap_twice(reinterpret_cast<void*>(start), nbyte);
    check(result, "mapping a ring twice");
    return reinterpret_cast<void*>(start);
  }

  void unmap_twice(void* start, Size nbyte) override {
    cuMemUnmap(address(start), nbyte);
    cuMemUnmap(address(start) + nbyte, nbyte);
    cuMemAddressFree(address(start), 2 * nbyte);
  }

  Handle create_stream() override {
    CUstream stream = nullptr;
    CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
  }
  void destroy_stream(Handle stream) override { CALL(cuStreamDestroy, as_stream(stream)); }
  void synchronize_stream(Handle stream) override {
    check(cuStreamSynchronize(as_stream(stream)), "work on the GPU");
  }

  Handle create_event() override {
    CUevent event = nullptr;
    CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
    return event;
  }
  void record(Handle event, Handle stream) override {
    CALL(cuEventRecord, as_event(event), as_stream(stream));
  }
  void wait_for(Handle event, Handle stream) override {
    CALL(cuStreamWaitEvent, as_stream(stream), as_event(event), 0);
  }
  void synchronize_event(Handle event) override {
    check(cuEventSynchronize(as_event(event)), "work on the GPU");
  }

  void copy(const void* from, void* to, Size nbyte, Handle stream) override {
    CALL(cuMemcpyAsync, address(to), address(from), nbyte, as_stream(stream));
  }

  void copy_rows(Rows from, Rows to, Size nrow, Size nbyte, Handle stream) override {
    CUDA_MEMCPY2D rows{};
    rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    rows.srcDevice = address(from.data);
    rows.srcPitch = from.stride;
    rows.dstDevice = address(to.data);
    rows.dstPitch = to.stride;
    rows.WidthInBytes = nbyte;
    rows.Height = nrow;
    const CUresult result = cuMemcpy2DAsync(&rows, as_stream(stream));
    if (result != CUDA_ERROR_INVALID_VALUE) return check(result, "cuMemcpy2DAsync");
    // The driver may refuse strides that are large, or that it did not choose itself.
    for (Size row = 0; row < nrow; ++row) {
      copy(from.data + row * from.stride, to.data + row * to.stride, nbyte, stream);
    }
  }

  void zero(void* start, Size nbyte, Handle stream) override {
    CALL(cuMemsetD8Async, address(start), 0, nbyte, as_stream(stream));
  }

  Handle load_module(const std::string& image) override {
    CUmodule module = nullptr;
    CALL(cuModuleLoadData, &module, image.c_str());
    return module;
  }
  void unload_module(Handle module) override {
    CALL(cuModuleUnload, static_cast<CUmodule>(module));
  }

  void launch(Handle module, const char* kernel, Grid grid, const void* argument,
              Handle stream) override {
    CUfunction function = nullptr;
    CALL(cuModuleGetFunction, &function, static_cast<CUmodule>(module), kernel);
    void* arguments = const_cast<void*>(argument);
    CALL(cuLaunchKernel, function, grid.nblock, 1, 1, grid.nthread, 1, 1, 0, as_stream(stream),
         &arguments, nullptr);
  }

 private:
  void check(CUresult result, const char* action) const {
    if (result == CUDA_SUCCESS) return;
    if (result == CUDA_ERROR_STUB_LIBRARY)
      fail("{} is the toolkit's stub, not a driver", library_.path());
    const char* name = nullptr;
    const char* meaning = nullptr;
    if (cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
      fail("{} failed with CUDA error {}", action, static_cast<int>(result));
    }
    fail("{} failed: {} ({})", action, meaning, name);
  }

  // The primary context is the one that the CUDA runtime, and so CuPy and PyTorch, use too.
  CUcontext context(int gpu) {
    if (contexts_[gpu] == nullptr) {
      CUcontext primary = nullptr;
      check(cuDevicePrimaryCtxRetain(&primary, device(gpu)),
            fmt::format("opening GPU {}", gpu).c_str());
      contexts_[gpu] = primary;
    }
    return contexts_[gpu];
  }

  CUdevice device(int gpu) const {
    CUdevice result = 0;
    CALL(cuDeviceGet, &result, gpu);
    return result;
  }

  int attribute(int gpu, CUdevice_attribute which) const {
    int value = 0;
    CALL(cuDeviceGetAttribute, &value, which, device(gpu));
    return value;
  }

  static CUmemAllocationProp properties_on(int gpu) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = gpu;
    return properties;
  }

  SharedLibrary library_{{"libcuda.so.1"}, "no NVIDIA driver is installed"};
  BIFROST_IMPORT(cuCtxPopCurrent);
  BIFROST_IMPORT(cuCtxPushCurrent);
  BIFROST_IMPORT(cuCtxSetCurrent);
  BIFROST_IMPORT(cuCtxSynchronize);
  BIFROST_IMPORT(cuDeviceGet);
  BIFROST_IMPORT(cuDeviceGetAttribute);
  BIFROST_IMPORT(cuDeviceGetCount);
  BIFROST_IMPORT(cuDeviceGetName);
  BIFROST_IMPORT(cuDeviceGetPCIBusId);
  BIFROST_IMPORT(cuDevicePrimaryCtxRetain);
  BIFROST_IMPORT(cuDevicePrimaryCtxSetFlags);
  BIFROST_IMPORT(cuDeviceTotalMem);
  BIFROST_IMPORT(cuDriverGetVersion);
  BIFROST_IMPORT(cuEventCreate);
  BIFROST_IMPORT(cuEventRecord);
  BIFROST_IMPORT(cuEventSynchronize);
  BIFROST_IMPORT(cuGetErrorName);
  BIFROST_IMPORT(cuGetErrorString);
  BIFROST_IMPORT(cuInit);
  BIFROST_IMPORT(cuLaunchKernel);
  BIFROST_IMPORT(cuMemAddressFree);
  BIFROST_IMPORT(cuMemAddressReserve);
  BIFROST_IMPORT(cuMemAlloc);
  BIFROST_IMPORT(cuMemAllocManaged);
  BIFROST_IMPORT(cuMemcpy2DAsync);
  BIFROST_IMPORT(cuMemcpyAsync);
  BIFROST_IMPORT(cuMemCreate);
  BIFROST_IMPORT(cuMemFree);
  BIFROST_IMPORT(cuMemFreeHost);
  BIFROST_IMPORT(cuMemGetAllocationGranularity);
  BIFROST_IMPORT(cuMemGetInfo);
  BIFROST_IMPORT(cuMemHostAlloc);
  BIFROST_IMPORT(cuMemHostRegister);
  BIFROST_IMPORT(cuMemHostUnregister);
  BIFROST_IMPORT(cuMemMap);
  BIFROST_IMPORT(cuMemRelease);
  BIFROST_IMPORT(cuMemSetAccess);
  BIFROST_IMPORT(cuMemsetD8Async);
  BIFROST_IMPORT(cuMemUnmap);
  BIFROST_IMPORT(cuModuleGetFunction);
  BIFROST_IMPORT(cuModuleLoadData);
  BIFROST_IMPORT(cuModuleUnload);
  BIFROST_IMPORT(cuPointerGetAttribute);
  BIFROST_IMPORT(cuStreamCreate);
  BIFROST_IMPORT(cuStreamDestroy);
  BIFROST_IMPORT(cuStreamSynchronize);
  BIFROST_IMPORT(cuStreamWaitEvent);

  int version_ = 0;
  std::vector<std::atomic<CUcontext>> contexts_;
};

}  // namespace

std::unique_ptr<Driver> load_driver() { return std::make_unique<ToolkitDriver>(); }

}  // namespace bifrost::detail::cuda
