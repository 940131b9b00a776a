// Matrix products by their definition, refusing what cuBLAS or its tensor cores would.

#include <cublas_v2.h>

#include <bifrost/tests/emulator/machine.hpp>
#include <bifrost/tests/emulator/memory.hpp>
#include <complex>

struct cublasContext {
  int gpu;
  CUstream stream = nullptr;
};

namespace {

using namespace emulated;

/// A batch of matrices, stored by columns, of which op() has that many rows and columns.
struct Batch {
  const void* data;
  cublasOperation_t op;
  int64_t nrow;
  int64_t ncolumn;
  int64_t pitch;
  int64_t step;

  template <class T>
  bool is_usable(int64_t count, int gpu, int64_t alignment) const {
    const auto [height, width] =
        op == CUBLAS_OP_N ? std::pair(nrow, ncolumn) : std::pair(ncolumn, nrow);
    constexpr int64_t size = sizeof(T);
    const auto address = static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(data));
    return op <= CUBLAS_OP_C && pitch >= height && step >= 0 &&
           (address | pitch * size | step * size) % alignment == 0 &&
           is_reachable(data, ((count - 1) * step + (width - 1) * pitch + height) * size, gpu);
  }

  template <class T>
  T at(int64_t matrix, int64_t row, int64_t column) const {
    if (op != CUBLAS_OP_N) std::swap(row, column);
    const T value = static_cast<const T*>(data)[matrix * step + column * pitch + row];
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return op == CUBLAS_OP_C ? std::conj(value) : value;
    }
  }
};

struct Products {
  Batch a;
  Batch b;
  Batch c;
  void* results;
  const void* alpha;
  const void* beta;
  int64_t count;
};

template <class In, class Out = In>
cublasStatus_t queue_products(const cublasContext& handle, const Products& job) {
  constexpr int64_t alignment = std::is_integral_v<In> ? 16 : sizeof(In);
  if (!job.a.is_usable<In>(job.count, handle.gpu, alignment) ||
      !job.b.is_usable<In>(job.count, handle.gpu, alignment) ||
      !job.c.is_usable<Out>(job.count, handle.gpu, alignment) ||
      (job.count > 1 && job.c.step < job.c.pitch * job.c.ncolumn))
    return CUBLAS_STATUS_INVALID_VALUE;
  const bool suits_tensor_cores = job.a.op == CUBLAS_OP_T && job.b.op == CUBLAS_OP_N &&
                                  job.a.nrow % 4 == 0 && job.a.ncolumn % 4 == 0;
  if (std::is_integral_v<In> && !suits_tensor_cores) return CUBLAS_STATUS_NOT_SUPPORTED;

  const Out alpha = *static_cast<const Out*>(job.alpha);
  const Out beta = *static_cast<const Out*>(job.beta);
  const CUresult queued = queue_transfer(handle.stream, [=] {
    const auto& [a, b, c] = std::tie(job.a, job.b, job.c);
    for (int64_t item = 0; item < job.count * c.nrow * c.ncolumn; ++item) {
      const int64_t row = item % c.nrow;
      const int64_t column = item / c.nrow % c.ncolumn;
      const int64_t matrix = item / c.nrow / c.ncolumn;
      Out sum = 0;
      for (int64_t k = 0; k < a.ncolumn; ++k)
        sum += a.at<In>(matrix, row, k) * b.at<In>(matrix, k, column);
      Out& result = static_cast<Out*>(job.results)[matrix * c.step + column * c.pitch + row];
      result = alpha * sum + (beta == Out(0) ? Out(0) : beta * result);
    }
  });
  return queued == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t with_handle(cublasHandle_t handle, const std::function<cublasStatus_t()>& body) {
  cublasStatus_t result = CUBLAS_STATUS_NOT_INITIALIZED;
  in_context([&] {
    if (handle == nullptr || handle->gpu == current_gpu()) result = body();
    return CUDA_SUCCESS;
  });
  return result;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return with_handle(nullptr, [&] {
    *handle = new cublasContext{current_gpu()};
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
  *version = 130100;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported" : "the emulator refuses that";
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  return with_handle(handle, [&] {
    handle->stream = streamId;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* A, cudaDataType Atype, int64_t lda, long long strideA,
    const void* B, cudaDataType Btype, int64_t ldb, long long strideB, const void* beta, void* C,
    cudaDataType Ctype, int64_t ldc, long long strideC, int64_t batchCount,
    cublasComputeType_t computeType, cublasGemmAlgo_t /*algo*/) {
  const Products job{{A, transa, m, k, lda, strideA},
                     {B, transb, k, n, ldb, strideB},
                     {C, CUBLAS_OP_N, m, n, ldc, strideC},
                     C,
                     alpha,
                     beta,
                     batchCount};
  const auto is = [&](cudaDataType in, cudaDataType out, cublasComputeType_t sums) {
    return Atype == in && Btype == in && Ctype == out && computeType == sums;
  };
  return with_handle(handle, [&] {
    if (is(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F)) return queue_products<float>(*handle, job);
    if (is(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F)) return queue_products<double>(*handle, job);
    if (is(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F))
      return queue_products<std::complex<float>>(*handle, job);
    if (is(CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F))
      return queue_products<std::complex<double>>(*handle, job);
    if (is(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I))
      return queue_products<std::int8_t, std::int32_t>(*handle, job);
    return CUBLAS_STATUS_NOT_SUPPORTED;
  });
}
