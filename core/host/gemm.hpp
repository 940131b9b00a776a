#pragma once

#include <cstdint>

namespace bifrost::detail {

/// Matrix products as BLAS takes them, column by column: c = op(a) op(b), of m x k by k x n.
struct Gemm {
  /// The products of `i8` are i32.
  enum class Type : std::uint8_t { f32, f64, cf32, cf64, i8 };
  enum class Op : std::uint8_t { none, transpose, adjoint };

  struct Matrices {
    void* data = nullptr;
    /// In elements: from one column to the next, and from one matrix to the next.
    std::int64_t pitch = 0;
    std::int64_t step = 0;
    Op op = Op::none;
  };

  Type type = Type::f32;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t count = 1;
  Matrices a{};
  Matrices b{};
  Matrices c{};
  /// op(b) is the adjoint of op(a), so the upper triangle of c will do.
  bool hermitian = false;
};

}  // namespace bifrost::detail
