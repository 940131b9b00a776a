#include <cufft.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/cuda/toolkit/shared_library.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::cuda {
namespace {

// cuFFT's own numbers are one behind the toolkit's.
std::vector<std::string> library_names(int driver_version) {
  if (driver_version < 13000) return {"libcufft.so.11"};
  return {"libcufft.so.12", "libcufft.so.11"};
}

struct Cufft {
  SharedLibrary library_;
  BIFROST_IMPORT(cufftCreate);
  BIFROST_IMPORT(cufftDestroy);
  BIFROST_IMPORT(cufftExecC2C);
  BIFROST_IMPORT(cufftExecC2R);
  BIFROST_IMPORT(cufftExecD2Z);
  BIFROST_IMPORT(cufftExecR2C);
  BIFROST_IMPORT(cufftExecZ2D);
  BIFROST_IMPORT(cufftExecZ2Z);
  BIFROST_IMPORT(cufftGetVersion);
  BIFROST_IMPORT(cufftMakePlanMany64);
  BIFROST_IMPORT(cufftSetAutoAllocation);
  BIFROST_IMPORT(cufftSetStream);
  BIFROST_IMPORT(cufftSetWorkArea);
};

// Loaded only for the first transform, because it is large.
const Cufft& cufft(int driver_version) {
  static const Cufft loaded{{library_names(driver_version),
                             fmt::format("cuFFT ({}) was not found: install it with the CUDA "
                                         "Toolkit, or set CUDA_HOME",
                                         fmt::join(library_names(driver_version), " or ")),
                             "libnvJitLink.so."}};
  return loaded;
}

const char* meaning_of(cufftResult result) {
  switch (result) {
    case CUFFT_ALLOC_FAILED: return "the GPU is out of memory";
    case CUFFT_INVALID_SIZE:
    case CUFFT_NOT_SUPPORTED: return "it does not support that size";
    case CUFFT_EXEC_FAILED: return "it could not run on the GPU";
    case CUFFT_SETUP_FAILED: return "it could not start";
    default: return "it failed";
  }
}

cufftType type_of(const FftPlan::Problem& problem) {
  if (problem.real_input) return problem.double_precision ? CUFFT_D2Z : CUFFT_R2C;
  if (problem.real_output) return problem.double_precision ? CUFFT_Z2D : CUFFT_C2R;
  return problem.double_precision ? CUFFT_Z2Z : CUFFT_C2C;
}

/// Becomes whichever pointer a function takes.
struct AnyPointer {
  void* address;
  template <class T>
  operator T*() const {
    return static_cast<T*>(address);
  }
};

class CufftPlan final : public FftPlan {
 public:
  CufftPlan(Problem problem, const Cufft& api) : problem_(std::move(problem)), api_(api) {
    check(api_.cufftCreate(&plan_));
    cufftResult result = api_.cufftSetAutoAllocation(plan_, 0);
    if (result == CUFFT_SUCCESS) {
      result = api_.cufftMakePlanMany64(plan_, static_cast<int>(problem_.lengths.size()),
                                        problem_.lengths.data(), nullptr, 1, 0, nullptr, 1, 0,
                                        type_of(problem_), problem_.count, &work_nbyte_);
    }
    if (result != CUFFT_SUCCESS) api_.cufftDestroy(plan_);
    check(result);
  }
  ~CufftPlan() override { api_.cufftDestroy(plan_); }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;

  Size work_nbyte() const override { return static_cast<Size>(work_nbyte_); }

  void execute(void* in, void* out, void* work, Handle stream) override {
    check(api_.cufftSetStream(plan_, static_cast<cudaStream_t>(stream)));
    if (work_nbyte_ > 0) check(api_.cufftSetWorkArea(plan_, work));
    check(transform({in}, {out}));
  }

 private:
  cufftResult transform(AnyPointer in, AnyPointer out) const {
    const int direction = problem_.inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
    switch (type_of(problem_)) {
      case CUFFT_R2C: return api_.cufftExecR2C(plan_, in, out);
      case CUFFT_D2Z: return api_.cufftExecD2Z(plan_, in, out);
      case CUFFT_C2R: return api_.cufftExecC2R(plan_, in, out);
      case CUFFT_Z2D: return api_.cufftExecZ2D(plan_, in, out);
      case CUFFT_C2C: return api_.cufftExecC2C(plan_, in, out, direction);
      default: return api_.cufftExecZ2Z(plan_, in, out, direction);
    }
  }

  void check(cufftResult result) const {
    if (result == CUFFT_SUCCESS) return;
    fail("cuFFT cannot do {} transforms of {} points: {} (error {})", problem_.count,
         fmt::join(problem_.lengths, " x "), meaning_of(result), static_cast<int>(result));
  }

  Problem problem_;
  const Cufft& api_;
  cufftHandle plan_ = 0;
  std::size_t work_nbyte_ = 0;
};

}  // namespace

std::unique_ptr<FftPlan> plan_fft(const FftPlan::Problem& problem, int driver_version) {
  return std::make_unique<CufftPlan>(problem, cufft(driver_version));
}

std::string cufft_version(int driver_version) {
  int version = 0;
  cufft(driver_version).cufftGetVersion(&version);
  return fmt::format("{}.{}", version / 1000, version % 1000 / 100);
}

}  // namespace bifrost::detail::cuda
