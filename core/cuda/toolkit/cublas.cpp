#include <cublas_v2.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/cuda/toolkit/shared_library.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::cuda {
namespace {

struct Cublas {
  SharedLibrary library_;
  BIFROST_IMPORT(cublasCreate);
  BIFROST_IMPORT(cublasDestroy);
  BIFROST_IMPORT(cublasGemmStridedBatchedEx_64);
  BIFROST_IMPORT(cublasGetStatusString);
  BIFROST_IMPORT(cublasGetVersion);
  BIFROST_IMPORT(cublasSetStream);
};

// Loaded only for the first product, because it is large.
const Cublas& cublas(int driver_version) {
  std::vector<std::string> names{"libcublas.so.12"};
  if (driver_version >= 13000) names.insert(names.begin(), "libcublas.so.13");
  static const Cublas loaded{
      {names,
       fmt::format("cuBLAS ({}) was not found: install it with the CUDA Toolkit, or set CUDA_HOME",
                   fmt::join(names, " or ")),
       "libcublasLt.so."}};
  return loaded;
}

struct Arithmetic {
  cudaDataType operands;
  cudaDataType results;
  cublasComputeType_t sums;
  const void* one;
};

// Single precision stays off the tensor cores, which would keep 10 bits of each value.
Arithmetic arithmetic_for(Gemm::Type type) {
  static constexpr cuComplex single{1, 0};
  static constexpr cuDoubleComplex wide{1, 0};
  static constexpr std::int32_t integer = 1;
  switch (type) {
    case Gemm::Type::f32: return {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, &single};
    case Gemm::Type::f64: return {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, &wide};
    case Gemm::Type::cf32: return {CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, &single};
    case Gemm::Type::cf64: return {CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, &wide};
    default: return {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &integer};
  }
}

class CublasHandle final : public Blas {
 public:
  explicit CublasHandle(const Cublas& api) : api_(api) {
    check(api_.cublasCreate(&handle_), "start");
  }
  ~CublasHandle() override { api_.cublasDestroy(handle_); }
  CublasHandle(const CublasHandle&) = delete;
  CublasHandle& operator=(const CublasHandle&) = delete;

  std::string version() const override {
    int version = 0;
    check(api_.cublasGetVersion(handle_, &version), "tell its version");
    return fmt::format("{}.{}", version / 10000, version % 10000 / 100);
  }

  void multiply(const Gemm& gemm, Handle stream) override {
    static constexpr cuDoubleComplex zero{};
    constexpr std::array ops{CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
    const Arithmetic types = arithmetic_for(gemm.type);
    const auto& [a, b, c] = std::tie(gemm.a, gemm.b, gemm.c);
    check(api_.cublasSetStream(handle_, static_cast<cudaStream_t>(stream)), "use a stream");
    const cublasStatus_t status = api_.cublasGemmStridedBatchedEx_64(
        handle_, ops[static_cast<int>(a.op)], ops[static_cast<int>(b.op)], gemm.m, gemm.n, gemm.k,
        types.one, a.data, types.operands, a.pitch, a.step, b.data, types.operands, b.pitch, b.step,
        &zero, c.data, types.results, c.pitch, c.step, gemm.count, types.sums, CUBLAS_GEMM_DEFAULT);
    if (status != CUBLAS_STATUS_SUCCESS)
      check(status, fmt::format("make {} products of {} x {} by {} x {}", gemm.count, gemm.m,
                                gemm.k, gemm.k, gemm.n));
  }

 private:
  void check(cublasStatus_t status, std::string_view action) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      fail("cuBLAS cannot {}: {}", action, api_.cublasGetStatusString(status));
  }

  const Cublas& api_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Blas> open_blas(int driver_version) {
  return std::make_unique<CublasHandle>(cublas(driver_version));
}

}  // namespace bifrost::detail::cuda
