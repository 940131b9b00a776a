#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/matmul/blend.cuh>
#include <bifrost/core/ops/matmul/product.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

void blend_on_gpu(const ArrayView& results, const ArrayView& out, const Blend& how,
                  gpu::BlendArguments arguments = {}) {
  Shape past_diagonal = Shape::filled(out.rank(), 0);
  past_diagonal[out.rank() - 2] = -1;
  past_diagonal[out.rank() - 1] = 1;
  LoopNest loops(out.shape(), {out.strides(), results.strides(), past_diagonal});
  loops.follow(0);
  arguments.nest = loops.for_gpu<3>({out, results, {}});
  arguments.alpha = how.alpha;
  arguments.beta = how.beta;
  arguments.diagonal = how.diagonal.value_or(-1);
  cuda::Program("core/ops/matmul/blend.cu",
                {{"FROM", kernel_type(results.dtype())}, {"TO", kernel_type(out.dtype())}})
      .launch("blend", loops.grid(1), &arguments);
}

// As i8 [..., part, line, term], padded as the tensor cores want it. Nothing is negated, because
// -128 has no negative.
ArrayView split_parts(const ArrayView& operand, Scratch& scratch) {
  constexpr Index alignment = 16;
  const int first = operand.rank() - 2;
  Shape order = natural_order(operand.rank() + 1);
  std::swap(order[first], order[first + 2]);
  const ArrayView parts = components_of(operand).transposed(order);
  Shape padded = parts.shape();
  padded[first + 1] = round_up(padded[first + 1], alignment / 2);
  padded[first + 2] = round_up(padded[first + 2], alignment);
  const ArrayView split = scratch.array("i8", padded);
  if (padded != parts.shape()) fill_zero(split);
  convert(parts, split.window(Box::whole(parts.shape())));
  return split;
}

}  // namespace

void blend(const ArrayView& results, const ArrayView& out, const Blend& how) {
  on_gpu(out.space()) ? blend_on_gpu(results, out, how) : blend_on_cpu(results, out, how);
}

void multiply_on_tensor_cores(const Product& piece) {
  Scratch scratch(Space::cuda);
  const ArrayView right = split_parts(piece.right, scratch);
  const ArrayView left = piece.blend.diagonal ? right : split_parts(piece.left, scratch);
  const int lines = piece.column_axis();
  const Index nrow = 2 * left.shape()[lines];
  const Index ncolumn = 2 * right.shape()[lines];
  const Index nterm = left.shape()[lines + 1];
  Shape shape = piece.out.shape();
  shape[lines - 1] = nrow;
  shape[lines] = ncolumn;
  const ArrayView sums = scratch.array("i32", shape);
  cuda::blas().multiply({Gemm::Type::i8,
                         ncolumn,
                         nrow,
                         nterm,
                         sums.size() / (nrow * ncolumn),
                         {right.data(), nterm, ncolumn * nterm, Gemm::Op::transpose},
                         {left.data(), nterm, nrow * nterm},
                         {sums.data(), ncolumn, nrow * ncolumn}},
                        cuda::stream());
  gpu::BlendArguments parts{};
  parts.left_step = nrow / 2 * ncolumn;
  parts.right_step = ncolumn / 2;
  parts.left_sign = piece.conjugates_left ? -1 : 1;
  parts.right_sign = piece.conjugates_right ? -1 : 1;
  blend_on_gpu(sums.window(Box::whole(piece.out.shape())), piece.out, piece.blend, parts);
}

}  // namespace bifrost::detail
