// The driver's calls for devices, contexts, streams, events and kernels.

#include <dlfcn.h>

#include <algorithm>
#include <bifrost/core/jit/host_compiler.hpp>
#include <bifrost/tests/emulator/machine.hpp>
#include <bifrost/tests/emulator/memory.hpp>
#include <bifrost/tests/emulator/protection.hpp>
#include <bifrost/tests/emulator/threads.hpp>
#include <cstdio>
#include <cstring>
#include <map>
#include <ranges>

using namespace emulated;

struct CUevent_st {
  int gpu;
  Mark mark;
};

struct CUmod_st {
  int gpu;
  std::shared_ptr<void> library;
};

namespace {

int ngpu() { return static_cast<int>(setting("GPUS", 2)); }

CUcontext context_of(int gpu) {
  return reinterpret_cast<CUcontext>(static_cast<std::intptr_t>(gpu) + 1);
}
int gpu_of(CUcontext context) {
  return static_cast<int>(reinterpret_cast<std::intptr_t>(context)) - 1;
}

CUresult describe_error(CUresult error, bool as_name, const char** text) {
  static const auto* const known = new std::map<CUresult, std::pair<const char*, const char*>>{
      {CUDA_ERROR_INVALID_VALUE, {"CUDA_ERROR_INVALID_VALUE", "invalid argument"}},
      {CUDA_ERROR_DEVICE_UNAVAILABLE, {"CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy"}},
      {CUDA_ERROR_INVALID_HANDLE, {"CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"}},
      {CUDA_ERROR_INVALID_CONTEXT, {"CUDA_ERROR_INVALID_CONTEXT", "invalid device context"}},
      {CUDA_ERROR_ILLEGAL_ADDRESS, {"CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access"}},
      {CUDA_ERROR_MISALIGNED_ADDRESS, {"CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"}},
      {CUDA_ERROR_LAUNCH_FAILED, {"CUDA_ERROR_LAUNCH_FAILED", "a deadlock, or a division by zero"}},
      {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
       {"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the display and CUDA drivers differ"}}};
  const auto found = known->find(error);
  if (found == known->end()) return CUDA_ERROR_INVALID_VALUE;
  *text = as_name ? found->second.first : found->second.second;
  return CUDA_SUCCESS;
}

CUresult with_stream(CUstream handle, const std::function<CUresult(Stream&)>& body) {
  return in_context([&] {
    Stream* stream = stream_of(handle);
    return stream == nullptr ? CUDA_ERROR_INVALID_HANDLE : body(*stream);
  });
}

}  // namespace

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  return describe_error(error, true, pStr);
}
CUresult cuGetErrorString(CUresult error, const char** pStr) {
  return describe_error(error, false, pStr);
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = static_cast<int>(setting("DRIVER", 13000));
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*Flags*/) {
  const std::lock_guard lock(machine().mutex);
  const auto result =
      static_cast<CUresult>(setting("INIT_ERROR", ngpu() == 0 ? CUDA_ERROR_NO_DEVICE : 0));
  machine().initialised = result == CUDA_SUCCESS;
  return result;
}

CUresult cuDeviceGetCount(int* count) {
  *count = ngpu();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < ngpu() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice /*dev*/) {
  std::snprintf(name, len, "Emulator");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  std::snprintf(pciBusId, len, "0000:%02x:00.0", 0xE0 + dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  const auto architecture = static_cast<int>(setting("ARCHITECTURE", 90));
  switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *pi = architecture / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *pi = architecture % 10; break;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: *pi = 1; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  *pctx = context_of(dev);
  return dev == setting("BUSY_GPU", -1) ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned flags) {
  if (dev < 0 || dev >= ngpu()) return CUDA_ERROR_INVALID_DEVICE;
  return (flags & ~CU_CTX_FLAGS_MASK) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  context_stack().back() = gpu_of(ctx);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  context_stack().push_back(gpu_of(ctx));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* pctx) {
  if (context_stack().size() == 1) return CUDA_ERROR_INVALID_CONTEXT;
  *pctx = context_of(current_gpu());
  context_stack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return in_context([] {
    // The newest first, since those tend to be the ones that should have waited.
    for (const auto& stream : std::views::reverse(machine().streams)) {
      if (stream->gpu == current_gpu()) machine().run_to(stream->mark());
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamCreate(CUstream* phStream, unsigned /*Flags*/) {
  return in_context([&] {
    const auto& stream = machine().streams.emplace_back(std::make_shared<Stream>());
    stream->gpu = current_gpu();
    *phStream = reinterpret_cast<CUstream>(stream.get());
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy(CUstream hStream) {
  return with_stream(hStream, [](Stream& stream) {
    if (stream.pending.empty()) std::erase(machine().streams, stream.shared_from_this());
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream hStream) {
  return with_stream(hStream, [](Stream& stream) {
    machine().run_to(stream.mark());
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* phEvent, unsigned /*Flags*/) {
  return in_context([&] {
    *phEvent = new CUevent_st{current_gpu(), {}};
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return with_stream(hStream, [&](Stream& stream) {
    if (hEvent->gpu != stream.gpu) return CUDA_ERROR_INVALID_HANDLE;
    hEvent->mark = stream.mark();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned /*Flags*/) {
  return with_stream(hStream, [&](Stream& stream) {
    machine().queue(stream, [mark = hEvent->mark] { machine().run_to(mark); });
    return CUDA_SUCCESS;
  });
}

CUresult cuEventSynchronize(CUevent hEvent) {
  return in_context([&] {
    machine().run_to(hEvent->mark);
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&] {
    std::size_t nbyte = 0;
    std::memcpy(&nbyte, image, sizeof(nbyte));
    const std::string binary(static_cast<const char*>(image) + sizeof(nbyte), nbyte);
    try {
      *module = new CUmod_st{current_gpu(), bifrost::detail::load_library(binary)};
    } catch (const std::exception&) {
      return CUDA_ERROR_INVALID_IMAGE;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule hmod) {
  return in_context([&] {
    delete hmod;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  return in_context([&] {
    if (hmod->gpu != current_gpu()) return CUDA_ERROR_INVALID_HANDLE;
    auto* entry =
        static_cast<Entry*>(dlsym(hmod->library.get(), ("emulated_" + std::string(name)).c_str()));
    *hfunc = reinterpret_cast<CUfunction>(entry);
    return entry == nullptr || entry->kernel == nullptr ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void** kernelParams,
                        void** /*extra*/) {
  return with_stream(hStream, [&](Stream& stream) {
    const Entry entry = *reinterpret_cast<const Entry*>(f);
    constexpr long most_shared_nbyte = 48 << 10;
    if (gridDimX == 0 || blockDimX == 0 || blockDimX > 1024 ||
        entry.state->shared_end - entry.state->shared_begin > most_shared_nbyte) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (gridDimY * gridDimZ * blockDimY * blockDimZ != 1 || sharedMemBytes != 0)
      return CUDA_ERROR_NOT_SUPPORTED;
    const auto* first = static_cast<const char*>(kernelParams[0]);
    const std::vector argument(first, first + entry.argument_nbyte);
    machine().queue(stream, [=, gpu = stream.gpu] {
      machine().fault = run_protected(gpu, [&] {
        run_grid(entry, argument.data(), gridDimX, blockDimX);
        check_margins(gpu);
      });
    });
    return CUDA_SUCCESS;
  });
}
