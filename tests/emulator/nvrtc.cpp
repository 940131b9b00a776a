// Compiles a kernel's unmodified text with the host's compiler. The "cubin" is a shared library.

#include <fmt/format.h>
#include <nvrtc.h>

#include <array>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/kernel_text.hpp>
#include <bifrost/core/host/process.hpp>
#include <bifrost/core/jit/host_compiler.hpp>
#include <cstring>
#include <map>
#include <regex>

struct _nvrtcProgram {
  std::string source;
  std::string log;
  std::string image;
};

namespace {

namespace detail = bifrost::detail;

constexpr std::array architectures{75, 80, 90, 120};

std::string prelude() {
  const std::map<std::string, std::string> files{
#include <device.inc>
  };
  return detail::with_includes("#include <bifrost/core/jit/host_library.cuh>\n" +
                               files.at("block_state.hpp") + files.at("device.cuh"));
}

std::string for_the_host(const std::string& source) {
  static const std::regex kernel(R"(__global__ void (?:__launch_bounds__\([^)]*\)\s*)?(\w+)\()");
  std::string absent;
  std::string entries;
  for (std::sregex_iterator match(source.begin(), source.end(), kernel);
       match != std::sregex_iterator(); ++match) {
    absent += fmt::format("static void {}() {{}}\n", match->str(1));
    entries += fmt::format(
        "extern \"C\" {{ __attribute__((visibility(\"default\"))) ::emulated::Entry emulated_{0} = "
        "::emulated::entry_of({0}, 0); }}\n",
        match->str(1));
  }
  // Kernels are in the global namespace or in this one.
  return fmt::format("{}{}#line 1 \"kernel\"\n{}\nnamespace bifrost::detail::jit {{\n{}}}\n",
                     prelude(), absent, source, entries);
}

// For the test that gives the real NVRTC everything that ran here.
void record(const std::string& source) {
  const std::filesystem::path folder = detail::environment("EMULATOR_SOURCES");
  if (folder.empty()) return;
  std::filesystem::create_directories(folder);
  detail::write_whole(folder / fmt::format("{:016x}.cu", std::hash<std::string>()(source)), source);
}

nvrtcResult give(const std::string& text, char* destination) {
  std::ranges::copy(text, destination);
  return NVRTC_SUCCESS;
}

template <class T, class Value>
nvrtcResult answer(T* place, Value value) {
  *place = static_cast<T>(value);
  return NVRTC_SUCCESS;
}

}  // namespace

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "an emulated error"; }

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  return answer(minor, 0);
}

nvrtcResult nvrtcGetNumSupportedArchs(int* numArchs) {
  return answer(numArchs, architectures.size());
}

nvrtcResult nvrtcGetSupportedArchs(int* supportedArchs) {
  std::ranges::copy(architectures, supportedArchs);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* src, const char* /*name*/,
                               int /*numHeaders*/, const char* const* /*headers*/,
                               const char* const* /*includeNames*/) {
  return answer(prog, new _nvrtcProgram{src, "", ""});
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* prog) {
  delete *prog;
  return answer(prog, nullptr);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int /*numOptions*/,
                                const char* const* /*options*/) {
  const detail::TemporaryFolder folder;
  detail::write_whole(folder / "kernel.cpp", for_the_host(prog->source));
  // A GPU faults on a misaligned access, so here that traps.
  const detail::Finished finished = detail::run_program(
      {detail::host_compiler(), "-std=c++17", "-O1", "-pipe", "-shared", "-fPIC", "-nostdlib",
       "-fvisibility=hidden", "-fno-exceptions", "-fno-strict-aliasing", "-fsanitize=alignment",
       "-fsanitize-undefined-trap-on-error", folder / "kernel.cpp", "-o", folder / "kernel.so",
       "-lm", "-lgcc"},
      detail::Collect::output_and_errors);
  prog->log = finished.output + '\0';
  if (!finished.succeeded) return NVRTC_ERROR_COMPILATION;

  const std::string binary = detail::read_whole(folder / "kernel.so");
  const std::size_t nbyte = binary.size();
  prog->image = std::string(reinterpret_cast<const char*>(&nbyte), sizeof(nbyte)) + binary;
  record(prog->source);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t* logSizeRet) {
  return answer(logSizeRet, prog->log.size());
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char* log) { return give(prog->log, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t* cubinSizeRet) {
  return answer(cubinSizeRet, prog->image.size());
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char* cubin) { return give(prog->image, cubin); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t* ptxSizeRet) {
  return answer(ptxSizeRet, prog->image.size());
}
nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char* ptx) { return give(prog->image, ptx); }
