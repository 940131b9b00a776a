#include <bifrost/core/cuda/libraries.hpp>

namespace bifrost::detail::cuda {
namespace {

[[noreturn]] void refuse() {
  throw Absent(
      "this build has no CUDA: install the CUDA Toolkit (12 or 13), set CUDA_HOME, and rebuild");
}

}  // namespace

std::unique_ptr<Driver> load_driver() { refuse(); }
std::unique_ptr<Compiler> load_compiler(int /*driver_version*/, int /*oldest_architecture*/) {
  refuse();
}
std::unique_ptr<FftPlan> plan_fft(const FftPlan::Problem& /*problem*/, int /*driver_version*/) {
  refuse();
}
std::string cufft_version(int /*driver_version*/) { refuse(); }
std::unique_ptr<Blas> open_blas(int /*driver_version*/) { refuse(); }

void ProfilerRange::push(const char* /*name*/) {}
void ProfilerRange::pop() {}

}  // namespace bifrost::detail::cuda
