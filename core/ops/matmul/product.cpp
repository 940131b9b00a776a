#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/matmul/product.hpp>
#include <cmath>

// Cuts a product into pieces, and chooses how to make them.
namespace bifrost::detail {
namespace {

struct Method {
  enum class Kind : std::uint8_t { blas, vectors, tensor_cores };
  Kind kind;
  DType working_type;
  bool is_exact;
  /// The terms that are summed at a time: few enough for 32-bit integers, and for the cache.
  Index nterm;
};

Method method_for(const Product& product) {
  const DType left = product.left.dtype();
  const DType right = product.right.dtype();
  const bool is_gpu = on_gpu(product.out.space());
  if (is_narrow_voltage(left) && is_narrow_voltage(right)) {
    return is_gpu ? Method{Method::Kind::tensor_cores, "cf64", true, 1 << 15}
                  : Method{Method::Kind::vectors, "cf64", true, 1024};
  }
  const bool is_exact = !left.is_floating() && !right.is_floating();
  const auto needs_double = [](DType type) {
    return type.component_nbit() > (type.is_floating() ? 32 : 16);
  };
  const DType type = DType(is_exact || needs_double(left) || needs_double(right) ? "f64" : "f32")
                         .with_complex(left.is_complex());
  if (!is_gpu && type == DType("cf32") && (is_narrow_voltage(left) || is_narrow_voltage(right)))
    return {Method::Kind::vectors, type, false, 512};
  return {Method::Kind::blas, type, is_exact, is_gpu ? 1 << 15 : 2048};
}

void make_piece(Product piece, const Method& method) {
  Scratch scratch(piece.out.space());
  const ArrayView out = piece.out;
  const Blend last = piece.blend;
  const bool rounds_once =
      method.is_exact && piece.nterm() > method.nterm && out.dtype() != method.working_type;
  if (rounds_once) {
    piece.out = scratch.array(method.working_type, out.shape());
    piece.blend = {.diagonal = last.diagonal};
  }
  for (Index first = 0; first < piece.nterm(); first += method.nterm) {
    Product part = piece;
    const Index end = std::min(first + method.nterm, piece.nterm());
    part.left = piece.left.slice(piece.row_axis(), first, end);
    part.right = piece.right.slice(piece.row_axis(), first, end);
    if (first > 0) part.blend.beta = 1;
    switch (method.kind) {
      case Method::Kind::blas: multiply_by_blas(part, method.working_type); break;
      case Method::Kind::vectors: multiply_in_vectors(part); break;
      case Method::Kind::tensor_cores: multiply_on_tensor_cores(part); break;
    }
  }
  if (rounds_once) blend(piece.out, out, last);
}

// Halves the longest axis until the scratch memory is bounded.
void cut_for_gpu(const Product& product, const Method& method) {
  constexpr Index most_nelement = Index{1} << 25;
  const Index nmatrix = product.out.size() / (product.nrow() * product.ncolumn());
  const Index noperand =
      nmatrix * (product.nrow() + product.ncolumn()) * std::min(product.nterm(), method.nterm);
  const Shape& shape = product.out.shape();
  const Index* longest = std::max_element(shape.begin(), shape.end() - (nmatrix > 1 ? 2 : 1));
  const int axis = static_cast<int>(longest - shape.begin());
  const bool cuts_rows = axis == product.row_axis();
  if (product.out.size() + noperand / 4 <= most_nelement ||
      (nmatrix == 1 && (product.blend.diagonal || *longest <= 1024)))
    return make_piece(product, method);
  for (const Range half : {Range{0, *longest / 2}, Range{*longest / 2, *longest}}) {
    Product part = product;
    part.out = product.out.slice(axis, half.begin, half.end);
    part.left = product.left.slice(cuts_rows ? axis + 1 : axis, half.begin, half.end);
    if (!cuts_rows) part.right = product.right.slice(axis, half.begin, half.end);
    cut_for_gpu(part, method);
  }
}

ArrayView matrix_of(const ArrayView& batch, Index number) {
  const int rows = batch.rank() - 2;
  Index offset = 0;
  for (int axis = rows - 1; axis >= 0; number /= batch.shape()[axis--])
    offset += number % batch.shape()[axis] * batch.strides()[axis];
  return batch.restrided({batch.shape()[rows], batch.shape()[rows + 1]},
                         {batch.strides()[rows], batch.strides()[rows + 1]}, offset);
}

void cut_for_cpu(const Product& product, const Method& method, WorkerPool& pool) {
  constexpr Index grain = 32;
  constexpr Index most_nrow = 512;
  const Index nrow = product.nrow();
  const Index nmatrix = product.out.size() / (nrow * product.ncolumn());
  const Index wanted =
      nmatrix >= 4 * pool.nthread() || nmatrix % pool.nthread() == 0 ? 1 : pool.nthread();
  const Index npart =
      std::max(std::min(wanted, divide_up(nrow, 2 * grain)), divide_up(nrow, most_nrow));
  // The parts of a triangle have equal areas.
  const auto edge = [&](Index part) {
    const double share = static_cast<double>(part) / static_cast<double>(npart);
    const double rows =
        static_cast<double>(nrow) * (product.blend.diagonal ? std::sqrt(share) : share);
    return std::min(nrow, round_up(std::llround(rows), grain));
  };
  pool.run(nmatrix * npart, [&](Index task) {
    const Range rows{edge(task % npart), edge(task % npart + 1)};
    if (rows.size() == 0) return;
    Product piece = product;
    const Index ncolumn = product.blend.diagonal ? rows.end : product.ncolumn();
    piece.left = matrix_of(product.left, task / npart).slice(1, rows.begin, rows.end);
    piece.right = matrix_of(product.right, task / npart).slice(1, 0, ncolumn);
    piece.out =
        matrix_of(product.out, task / npart).window({{rows.begin, 0}, {rows.size(), ncolumn}});
    if (piece.blend.diagonal) piece.blend.diagonal = rows.begin;
    make_piece(piece, method);
  });
}

}  // namespace

void multiply(const Product& product, WorkerPool& pool) {
  if (product.out.size() == 0) return;
  if (product.nterm() == 0) {
    // A sum of no terms is that of one zero.
    const Array zero("cf64", {1}, product.out.space());
    Product zeros = product;
    for (ArrayView* operand : {&zeros.left, &zeros.right}) {
      Shape shape = operand->shape();
      shape[product.row_axis()] = 1;
      *operand = *broadcast_to({zero.data(), operand->dtype(), {1}, zero.space()}, shape);
    }
    return multiply(zeros, pool);
  }
  if (product.nrow() < product.ncolumn()) {
    // Only rows are shared out, so the longer side is to be those.
    const Shape swapped = with_fastest(natural_order(product.out.rank()), product.row_axis());
    return multiply({product.right, product.left, product.out.transposed(swapped),
                     product.conjugates_right, product.conjugates_left, product.blend},
                    pool);
  }
  const Method method = method_for(product);
  on_gpu(product.out.space()) ? cut_for_gpu(product, method) : cut_for_cpu(product, method, pool);
}

}  // namespace bifrost::detail
