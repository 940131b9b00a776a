#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/kernel_store.hpp>
#include <bifrost/core/host/process.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/host_compiler.hpp>
#include <csetjmp>

namespace bifrost::detail {
namespace {

#if defined(__x86_64__)
constexpr bool has_libmvec = true;
#else
constexpr bool has_libmvec = false;
#endif

// Compiled code holds nothing that needs destroying, so it can simply be left.
thread_local std::jmp_buf* escape = nullptr;
[[noreturn]] void leave_compiled_code() { _longjmp(*escape, 1); }

std::vector<std::string> options_for(const std::string& compiler, bool rounds_each_step) {
  std::vector<std::string> options{"-std=c++17",
                                   "-O3",
                                   "-march=native",
                                   "-pipe",
                                   "-shared",
                                   "-fPIC",
                                   "-nostdlib",
                                   "-s",
                                   "-fvisibility=hidden",
                                   "-fno-exceptions",
                                   "-fno-rtti",
                                   "-fno-threadsafe-statics",
                                   "-fno-strict-aliasing",
                                   "-fno-math-errno",
                                   "-fno-trapping-math",
                                   rounds_each_step ? "-ffp-contract=off" : "-ffp-contract=fast",
                                   "-Werror=return-type",
                                   "-Werror=vla",
                                   "-fsanitize=integer-divide-by-zero",
                                   "-fno-sanitize-recover=all",
                                   "-DBIFROST_JIT"};
  if (fingerprint(compiler).find("clang") != std::string::npos) {
    if (has_libmvec) options.emplace_back("-fveclib=libmvec");
    return options;
  }
  // GCC would merge a sine and a cosine into one call that does not vectorise.
  options.insert(options.end(), {"-fno-builtin-sinf", "-fno-builtin-cosf", "-fno-builtin-sin",
                                 "-fno-builtin-cos", "-ftrack-macro-expansion=0"});
  const std::string_view glibc = gnu_get_libc_version();
  if (has_libmvec) options.push_back(fmt::format("-DBIFROST_LIBMVEC={}", glibc.substr(2, 2)));
  return options;
}

// A cache may be shared by hosts, and -march=native means something else on each.
const std::string& processor_identity() {
  static const std::string identity = [] {
    std::string text = fmt::format("glibc {}", gnu_get_libc_version());
    for (const char* key : {"model name", "flags", "CPU part", "Features"}) {
      text += " " + proc_value("/proc/cpuinfo", key);
    }
    return text;
  }();
  return identity;
}

// The loader takes a path that it has seen for the library that it loaded then, and descriptors are
// reused. So each call spells the path differently.
std::string unique_path(int descriptor) {
  static std::atomic<std::uint64_t> count{0};
  std::string path = "/proc/self/fd/";
  for (std::uint64_t bits = ++count; bits != 0; bits /= 2) path += bits % 2 == 0 ? "./" : ".//";
  return path + std::to_string(descriptor);
}

}  // namespace

std::string host_compiler() {
  if (const std::string chosen = environment("BIFROST_CXX"); !chosen.empty()) {
    const std::string found = find_program(chosen);
    if (found.empty()) fail("BIFROST_CXX is '{}', but there is no such program", chosen);
    return found;
  }
  for (const char* name : {"g++", "c++", "clang++"}) {
    if (std::string found = find_program(name); !found.empty()) return found;
  }
  fail("on the CPU this needs a C++ compiler, and PATH has none: install g++, or set BIFROST_CXX");
}

// From memory, because the cache and the temporary folder may be mounted without execution.
std::shared_ptr<void> load_library(const std::string& binary) {
  const int descriptor = memfd_create("bifrost-kernel", MFD_CLOEXEC);
  if (descriptor < 0) fail("cannot load compiled code: {}", system_message(errno));
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });
  if (write(descriptor, binary.data(), binary.size()) != std::ssize(binary)) {
    fail("cannot load compiled code: {}", system_message(errno));
  }
  const std::string path = unique_path(descriptor);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return {library, dlclose};
  std::string_view cause = dlerror();
  if (cause.starts_with(path)) cause.remove_prefix(path.size() + 2);
  fail("cannot load compiled code: {}", cause);
}

HostProgram::HostProgram(const std::string& source, const std::string& summary,
                         FunctionRef<std::string(const std::string& log)> explain,
                         bool rounds_each_step) {
  const std::string compiler = host_compiler();
  const std::vector<std::string> options = options_for(compiler, rounds_each_step);
  const auto compile = [&] {
    const TemporaryFolder folder;
    write_whole(folder / "kernel.cpp", source);
    std::vector<std::string> command = options;
    command.insert(command.begin(), compiler);
    command.insert(command.end(),
                   {folder / "kernel.cpp", "-o", folder / "kernel.so", "-lm", "-lgcc"});
    const Finished finished = run_program(command, Collect::output_and_errors);
    std::string binary = read_whole(folder / "kernel.so");
    if (finished.succeeded && !binary.empty()) return binary;
    fail("{}", explain(finished.output.empty() ? compiler + " failed, and gave no reason"
                                               : finished.output));
  };
  const auto load = [](const std::string& binary) { return load_library(binary); };
  library_ = load_or_compile({fmt::format("{} {} {}\n{}", fingerprint(compiler), join(options, " "),
                                          processor_identity(), source),
                              "cpu " + summary, compile, load});
  *static_cast<void (**)()>(symbol("on_division_by_zero")) = leave_compiled_code;
}

void HostProgram::call(Entry* entry, const void* arguments, long long begin, long long end) {
  std::jmp_buf here;
  escape = &here;
  if (_setjmp(here) != 0) fail("an integer was divided by zero");
  entry(arguments, begin, end);
}

void* HostProgram::symbol(const char* name) const {
  void* found = dlsym(library_.get(), name);
  if (found == nullptr) fail("the compiled code lacks {}", name);
  return found;
}

}  // namespace bifrost::detail
