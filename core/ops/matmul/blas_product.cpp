#include <dlfcn.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/module.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/matmul/blas_library.hpp>
#include <bifrost/core/ops/matmul/product.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <limits>

// Floating products, by OpenBLAS or cuBLAS. What lies by rows for us is the transpose for them, so
// they multiply `right` by `left`.
namespace bifrost::detail {
namespace {

// From one matrix to the next, if that is always the same.
std::optional<Index> batch_step(const ArrayView& array) {
  std::optional<Index> step;
  Index count = 1;
  for (int axis = array.rank() - 3; axis >= 0; count *= array.shape()[axis--]) {
    if (array.shape()[axis] == 1) continue;
    if (!step) step = array.strides()[axis];
    if (*step < 0 || array.strides()[axis] != *step * count) return std::nullopt;
  }
  return step.value_or(0);
}

/// Either the lines or the terms of an operand lie side by side.
struct BlasOperand {
  ArrayView array;
  bool by_lines;

  int fast_axis() const { return array.rank() - (by_lines ? 1 : 2); }
  int slow_axis() const { return array.rank() - (by_lines ? 2 : 1); }
  Index height() const { return array.shape()[fast_axis()]; }
  Index pitch() const {
    return array.shape()[slow_axis()] == 1 ? height() : array.strides()[slow_axis()];
  }
  bool is_usable(DType dtype) const {
    return array.dtype() == dtype && batch_step(array) &&
           (array.strides()[fast_axis()] == 1 || height() == 1) && pitch() >= height() &&
           pitch() <= std::numeric_limits<int>::max();
  }
  Gemm::Matrices matrices(bool is_transposed, bool conjugates) const {
    const bool is_adjoint = conjugates && array.dtype().is_complex();
    return {array.data(), pitch(), *batch_step(array),
            is_adjoint      ? Gemm::Op::adjoint
            : is_transposed ? Gemm::Op::transpose
                            : Gemm::Op::none};
  }
};

// BLAS conjugates only what it transposes, which may settle the layout.
BlasOperand blas_operand(const ArrayView& array, DType dtype, std::optional<bool> by_lines,
                         Scratch& scratch) {
  const int lines = array.rank() - 1;
  const bool lies_by_lines =
      std::abs(array.strides()[lines]) <= std::abs(array.strides()[lines - 1]);
  BlasOperand operand{array, by_lines.value_or(lies_by_lines)};
  if (operand.is_usable(dtype)) return operand;
  operand.array = scratch.array(dtype, array.shape(),
                                with_fastest(natural_order(array.rank()), operand.fast_axis()));
  convert(array, operand.array);
  return operand;
}

Gemm::Type gemm_type(DType dtype) {
  if (dtype.component_nbit() == 64) return dtype.is_complex() ? Gemm::Type::cf64 : Gemm::Type::f64;
  return dtype.is_complex() ? Gemm::Type::cf32 : Gemm::Type::f32;
}

}  // namespace

const blas::Library& blas::library() {
  static const Library* const table = [] {
    // Our workers share out the work. But one that NumPy has loaded keeps its threads.
    const bool is_shared = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    const auto* loaded =
        static_cast<const Library*>(load_module({"blas", "OpenBLAS", "libopenblas-dev"}));
    if (!is_shared) loaded->use_one_thread();
    return loaded;
  }();
  return *table;
}

void multiply_by_blas(const Product& piece, DType working_type) {
  const bool is_complex = working_type.is_complex();
  const int lines = piece.column_axis();
  const std::optional<Index> diagonal = piece.blend.diagonal;
  std::optional<bool> left_layout;
  std::optional<bool> right_layout;
  if (is_complex && piece.conjugates_left) left_layout = true;
  if (is_complex && piece.conjugates_right) right_layout = false;

  Scratch scratch(piece.out.space());
  const BlasOperand right = blas_operand(
      piece.right, working_type, diagonal && left_layout ? left_layout : right_layout, scratch);
  const BlasOperand left =
      diagonal ? BlasOperand{right.array.slice(lines, *diagonal, piece.ncolumn()), right.by_lines}
               : blas_operand(piece.left, working_type, left_layout, scratch);
  const ArrayView results = scratch.array(working_type, piece.out.shape());
  const Index matrix_size = piece.nrow() * piece.ncolumn();
  const auto multiply_columns = [&](Index first, Index end, bool hermitian) {
    if (first == end) return;
    const BlasOperand columns{right.array.slice(lines, first, end), right.by_lines};
    const Gemm gemm{gemm_type(working_type),
                    end - first,
                    piece.nrow(),
                    piece.nterm(),
                    results.size() / matrix_size,
                    columns.matrices(!right.by_lines, piece.conjugates_right),
                    left.matrices(left.by_lines, piece.conjugates_left),
                    {results.slice(lines, first, end).data(), piece.ncolumn(), matrix_size},
                    hermitian};
    on_gpu(results.space()) ? cuda::blas().multiply(gemm, cuda::stream())
                            : blas::library().multiply(gemm);
  };
  multiply_columns(0, diagonal.value_or(piece.ncolumn()), false);
  if (diagonal) multiply_columns(*diagonal, piece.ncolumn(), true);
  blend(results, piece.out, piece.blend);
}

}  // namespace bifrost::detail
