#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/kernel_store.hpp>
#include <bifrost/core/host/kernel_text.hpp>
#include <limits>

namespace bifrost::detail::cuda {
namespace {

Loaded load_module(const std::string& image) {
  return {driver().load_module(image), [gpu = current_gpu()](Handle module) {
            release_when_idle(gpu, [&](Driver& owner) { owner.unload_module(module); });
          }};
}

}  // namespace

Program::Program(std::string_view file, std::initializer_list<Constant> constants) {
  std::string key = fmt::format("gpu {} {}", current_gpu(), file);
  for (const Constant& constant : constants)
    fmt::format_to(back_inserter(key), " {}", constant.value);
  module_ = remembered(key, [&] {
    std::string source;
    std::string summary(file);
    for (const Constant& constant : constants) {
      source += fmt::format("#define {} {}\n", constant.name, constant.value);
      summary += fmt::format(" {}={}", constant.name, constant.value);
    }
    const auto explain = [&](const std::string& log) {
      return fmt::format("NVRTC cannot compile {}: {}", summary, log);
    };
    return Program(with_includes(fmt::format("{}#include <bifrost/{}>", source, file)), summary,
                   explain)
        .module_;
  });
}

Program::Program(const std::string& source, const std::string& summary,
                 FunctionRef<std::string(const std::string& log)> explain) {
  const int architecture = gpu_info(current_gpu()).architecture;
  const Compiler& compiler = *runtime().compiler;
  const auto compile = [&] {
    Compiler::Result result = compiler.compile(source, architecture);
    if (result.image.empty()) fail("{}", explain(result.log));
    return std::move(result.image);
  };
  const auto load = [](const std::string& image) { return load_module(image); };
  module_ = load_or_compile({fmt::format("{} sm_{}\n{}", compiler.identity(), architecture, source),
                             fmt::format("sm_{} {}", architecture, summary), compile, load});
}

void Program::launch(const char* kernel, Grid grid, const void* argument) const {
  if (grid.nblock > std::numeric_limits<int>::max()) {
    fail("{} blocks of threads are too many for one kernel", grid.nblock);
  }
  if (grid.nblock == 0 || Rehearsal::active()) return;
  driver().launch(module_.get(), kernel, grid, argument, stream());
}

}  // namespace bifrost::detail::cuda
