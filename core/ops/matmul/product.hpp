#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/host/worker_pool.hpp>

namespace bifrost::detail {

/// How results reach an array: out = alpha * result + beta * out.
struct Blend {
  double alpha = 1;
  double beta = 0;
  /// For a Hermitian product, the column that is on the diagonal in the first row. Nothing is
  /// written to the right of the diagonal.
  std::optional<Index> diagonal{};
};

/// out[..., i, j] from the sum over k of left[..., k, i] right[..., k, j]. The leading axes have
/// the same lengths in all three. In a Hermitian product the lines of `left` are the last of
/// `right`, and one of the two is conjugated.
struct Product {
  ArrayView left;
  ArrayView right;
  ArrayView out;
  bool conjugates_left = false;
  bool conjugates_right = false;
  Blend blend{};

  int row_axis() const { return out.rank() - 2; }
  int column_axis() const { return out.rank() - 1; }
  Index nrow() const { return out.shape()[row_axis()]; }
  Index ncolumn() const { return out.shape()[column_axis()]; }
  Index nterm() const { return left.shape()[row_axis()]; }
};

/// Nothing is checked, and all three arrays lie in one working space.
void multiply(const Product& product, WorkerPool& pool);

/// Complex integers of 8 bits or fewer, with a sign.
inline bool is_narrow_voltage(DType dtype) {
  return dtype.is_complex() && dtype.kind() == DType::Kind::signed_integer &&
         dtype.component_nbit() <= 8;
}

// The ways to make a piece of a product. On the CPU a piece is one matrix.
void multiply_by_blas(const Product& piece, DType working_type);
/// For two narrow voltages, on a GPU.
void multiply_on_tensor_cores(const Product& piece);
/// For at least one narrow voltage: in integers if both are, and otherwise in single precision.
void multiply_in_vectors(const Product& piece);

/// Both are f32 or f64, or their complex forms, and the rows of `results` are contiguous.
void blend(const ArrayView& results, const ArrayView& out, const Blend& how);
void blend_on_cpu(const ArrayView& results, const ArrayView& out, const Blend& how);

}  // namespace bifrost::detail
