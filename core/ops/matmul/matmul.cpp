#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/matmul/matmul.hpp>
#include <bifrost/core/ops/matmul/product.hpp>
#include <bifrost/core/ops/plan/workplace.hpp>

namespace bifrost {
namespace {

using detail::fail;

void check_matrices(const ArrayView& a, const ArrayView& b, const ArrayView& c) {
  for (const ArrayView* array : {&a, &b, &c}) {
    if (array->rank() < 2)
      fail("a matrix has two axes or more, but one array is {}", array->shape().to_string());
    if (array->dtype().is_complex() != a.dtype().is_complex())
      fail("the arrays must be all real or all complex, but there are {} and {}", a.dtype().name(),
           array->dtype().name());
  }
  if (!c.dtype().is_floating() || c.dtype().component_nbit() < 32)
    fail("the result is {}, but must be f32, f64, cf32 or cf64", c.dtype().name());
}

ArrayView transposed_matrices(const ArrayView& array) {
  return array.transposed(
      detail::with_fastest(detail::natural_order(array.rank()), array.rank() - 2));
}

// With the leading axes of `c`, and `nline` lines of `nterm` terms.
std::optional<ArrayView> as_operand(const ArrayView& terms, const Shape& c, Index nterm,
                                    Index nline) {
  Shape shape = c;
  shape[c.rank() - 2] = nterm;
  shape[c.rank() - 1] = nline;
  if (terms.shape()[terms.rank() - 2] != nterm || terms.shape()[terms.rank() - 1] != nline)
    return std::nullopt;
  return detail::broadcast_to(terms, shape);
}

// Returns false if the shapes do not fit.
bool make_product(detail::Product product, detail::Workplace& place) {
  const Shape shape = product.out.shape();
  const Index nterm = product.left.shape()[product.left.rank() - 2];
  const auto left = as_operand(product.left, shape, nterm, product.nrow());
  const auto right = as_operand(product.right, shape, nterm, product.ncolumn());
  if (!left || !right) return false;
  product.left = *left;
  product.right = *right;
  detail::multiply(product, WorkerPool::shared());
  place.finish();
  return true;
}

}  // namespace

void matmul(const ArrayView& a, const ArrayView& b, const ArrayView& c,
            const MatmulOptions& options) {
  check_matrices(a, b, c);
  detail::Workplace place(c);
  if (!make_product({transposed_matrices(place.input(a)),
                     place.input(b),
                     place.output(),
                     options.conjugate_a,
                     options.conjugate_b,
                     {options.alpha, options.beta}},
                    place))
    fail("{} times {} does not give {}", a.shape().to_string(), b.shape().to_string(),
         c.shape().to_string());
}

void gram(const ArrayView& a, const ArrayView& c, const MatmulOptions& options) {
  check_matrices(a, a, c);
  detail::Workplace place(c);
  const ArrayView terms = place.input(a);
  if (!make_product({terms,
                     terms,
                     place.output(),
                     !options.conjugate_a,
                     options.conjugate_a,
                     {options.alpha, options.beta, 0}},
                    place))
    fail("{} times {} does not give {}", transposed_matrices(a).shape().to_string(),
         a.shape().to_string(), c.shape().to_string());
}

}  // namespace bifrost
