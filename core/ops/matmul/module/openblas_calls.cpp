#include <cblas.h>

#include <array>
#include <bifrost/core/host/module.hpp>
#include <bifrost/core/ops/matmul/blas_library.hpp>
#include <complex>

namespace bifrost::detail::blas {
namespace {

template <class T, auto general, auto hermitian>
void multiply_as(const Gemm& gemm) {
  constexpr bool is_real = std::is_floating_point_v<T>;
  constexpr std::array ops{CblasNoTrans, CblasTrans, is_real ? CblasTrans : CblasConjTrans};
  const auto narrow = [](std::int64_t value) { return static_cast<blasint>(value); };
  const auto* a = static_cast<const T*>(gemm.a.data);
  const auto* b = static_cast<const T*>(gemm.b.data);
  auto* c = static_cast<T*>(gemm.c.data);
  const CBLAS_TRANSPOSE op_a = ops[static_cast<int>(gemm.a.op)];
  if (gemm.hermitian) {
    return hermitian(CblasColMajor, CblasUpper, op_a, narrow(gemm.m), narrow(gemm.k), 1, a,
                     narrow(gemm.a.pitch), 0, c, narrow(gemm.c.pitch));
  }
  const std::array<T, 2> numbers{0, 1};
  const auto factor = [&](int number) {
    if constexpr (is_real) {
      return numbers[number];
    } else {
      return &numbers[number];
    }
  };
  general(CblasColMajor, op_a, ops[static_cast<int>(gemm.b.op)], narrow(gemm.m), narrow(gemm.n),
          narrow(gemm.k), factor(1), a, narrow(gemm.a.pitch), b, narrow(gemm.b.pitch), factor(0), c,
          narrow(gemm.c.pitch));
}

void multiply(const Gemm& gemm) {
  switch (gemm.type) {
    case Gemm::Type::f32: return multiply_as<float, cblas_sgemm, cblas_ssyrk>(gemm);
    case Gemm::Type::f64: return multiply_as<double, cblas_dgemm, cblas_dsyrk>(gemm);
    case Gemm::Type::cf32: return multiply_as<std::complex<float>, cblas_cgemm, cblas_cherk>(gemm);
    default: return multiply_as<std::complex<double>, cblas_zgemm, cblas_zherk>(gemm);
  }
}

}  // namespace
}  // namespace bifrost::detail::blas

const void* bifrost_module_table() {
  namespace blas = bifrost::detail::blas;
  static const blas::Library library{blas::multiply, [] { openblas_set_num_threads(1); },
                                     [] { return std::string(openblas_get_config()); }};
  return &library;
}
