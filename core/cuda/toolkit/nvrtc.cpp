#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/cuda/toolkit/shared_library.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::cuda {
namespace {

// No fast mathematics, so that results agree with the CPU's.
const std::vector<std::string> fixed_options{"--std=c++17", "--device-as-default-execution-space"};

class Nvrtc final : public Compiler {
 public:
  Nvrtc(const std::vector<std::string>& names, const std::string& absence)
      : library_(names, absence, "libnvrtc-builtins.so.") {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    architectures_.resize(count);
    check(nvrtcGetSupportedArchs(architectures_.data()));
  }

  std::string version() const override {
    int major = 0;
    int minor = 0;
    check(nvrtcVersion(&major, &minor));
    return fmt::format("{}.{}", major, minor);
  }

  std::string identity() const override {
    return fmt::format("NVRTC {} {} {}", version(), fingerprint(library_.path()),
                       join(fixed_options, " "));
  }

  Result compile(const std::string& source, int architecture) const override {
    // For a GPU newer than this compiler, the driver finishes the job from PTX.
    const auto above = std::ranges::upper_bound(architectures_, architecture);
    if (above == architectures_.begin()) {
      fail("NVRTC {} cannot compile for sm_{}: install the CUDA Toolkit 12", version(),
           architecture);
    }
    const bool native = above[-1] == architecture;
    const std::string target = fmt::format("-arch={}_{}", native ? "sm" : "compute", above[-1]);
    std::vector<const char*> options{target.c_str()};
    for (const std::string& option : fixed_options) options.push_back(option.c_str());

    nvrtcProgram program = nullptr;
    check(nvrtcCreateProgram(&program, source.c_str(), "kernel", 0, nullptr, nullptr));
    const std::shared_ptr<void> cleanup(nullptr, [&](void*) { nvrtcDestroyProgram(&program); });
    const nvrtcResult status =
        nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
    const auto fetch = [&](auto get_size, auto get) {
      std::size_t size = 0;
      check(get_size(program, &size));
      std::string bytes(size, '\0');
      check(get(program, bytes.data()));
      return bytes;
    };
    const std::string log = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str();
    if (status == NVRTC_ERROR_COMPILATION) return {"", log};
    if (status != NVRTC_SUCCESS) fail("NVRTC failed: {} {}", nvrtcGetErrorString(status), log);
    return {native ? fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN) : fetch(nvrtcGetPTXSize, nvrtcGetPTX),
            log};
  }

 private:
  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail("NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  SharedLibrary library_;
  BIFROST_IMPORT(nvrtcCompileProgram);
  BIFROST_IMPORT(nvrtcCreateProgram);
  BIFROST_IMPORT(nvrtcDestroyProgram);
  BIFROST_IMPORT(nvrtcGetCUBIN);
  BIFROST_IMPORT(nvrtcGetCUBINSize);
  BIFROST_IMPORT(nvrtcGetErrorString);
  BIFROST_IMPORT(nvrtcGetNumSupportedArchs);
  BIFROST_IMPORT(nvrtcGetProgramLog);
  BIFROST_IMPORT(nvrtcGetProgramLogSize);
  BIFROST_IMPORT(nvrtcGetPTX);
  BIFROST_IMPORT(nvrtcGetPTXSize);
  BIFROST_IMPORT(nvrtcGetSupportedArchs);
  BIFROST_IMPORT(nvrtcVersion);

  std::vector<int> architectures_;
};

}  // namespace

std::unique_ptr<Compiler> load_compiler(int driver_version, int oldest_architecture) {
  // Code from CUDA 13 needs a driver as new, and CUDA 13 has dropped everything before Turing.
  std::vector<std::string> names{"libnvrtc.so.12"};
  if (driver_version >= 13000)
    names.insert(oldest_architecture >= 75 ? names.begin() : names.end(), "libnvrtc.so.13");
  return std::make_unique<Nvrtc>(
      names, fmt::format("NVRTC ({}) was not found: install the CUDA Toolkit {}, or set CUDA_HOME",
                         join(names, " or "),
                         names.size() > 1 ? "12 or 13" : "12, which this driver needs"));
}

}  // namespace bifrost::detail::cuda
