#include <bifrost/tests/support/checks.hpp>

namespace bifrost::test {
namespace {

Number conjugated_if(bool conjugates, Number value) {
  return conjugates ? std::conj(value) : value;
}

struct ProductTypes {
  DType a;
  DType b;
  DType c;
  double tolerance = 0;
};

ProductTypes pick_types(Random& random) {
  std::vector<ProductTypes> all{
      {"ci8", "ci8", "cf64"}, {"ci4", "ci4", "cf32"}, {"cf32", "ci8", "cf32", 1e-5}};
  // Each type costs the emulator a compilation.
  if (!is_emulated())
    all.insert(
        all.end(),
        {{"ci4", "ci8", "cf64"}, {"ci8", "cf32", "cf64", 1e-5}, {"cf32", "ci4", "cf32", 1e-5}});
  const bool takes_floats = has_blas() || gpu_count() > 0;
  if (takes_floats) all.insert(all.end(), {{"cf32", "cf32", "cf32", 1e-5}, {"f64", "f64", "f64"}});
  if (takes_floats && !is_emulated())
    all.insert(all.end(), {{"ci16", "ci16", "cf64"},
                           {"f32", "i8", "f32", 1e-5},
                           {"cf64", "ci8", "cf64"},
                           {"ci16", "ci4", "cf64", 1e-5}});
  return pick_one(random, all);
}

std::string check_product(Random& random) {
  const ProductTypes types = pick_types(random);
  const bool is_gram = types.a == types.b && random() % 2 == 0;
  const Index nbatch = pick(random, 1, 3);
  const bool is_long = random() % 16 == 0;
  const Index nterm = is_long ? pick(random, 500, 2200) : pick(random, 0, 40);
  const Index nrow = pick(random, 1, is_long ? 5 : 70);
  const Index ncolumn = is_gram ? nrow : pick(random, 1, is_long ? 5 : 40);
  const MatmulOptions options{pick_one<double>(random, {1, -2}),
                              pick_one<double>(random, {0, 1, 0.5}), random() % 2 == 0,
                              random() % 2 == 0};
  const Tensor b = random_tensor(random, types.b, {nbatch, nterm, ncolumn});
  const Tensor a =
      random_tensor(random, types.a, {pick_one<Index>(random, {1, nbatch}), nrow, nterm});
  const Tensor before = random_tensor(random, types.c, {nbatch, nrow, ncolumn});
  const Tensor expected(before.shape, [&](const Shape& at) {
    if (is_gram && at[2] > at[1]) return before[at];
    Number sum;
    for (Index k = 0; k < nterm; ++k) {
      sum += is_gram ? conjugated_if(options.conjugate_a,
                                     std::conj(b[{at[0], k, at[1]}]) * b[{at[0], k, at[2]}])
                     : conjugated_if(options.conjugate_a, a[{at[0] % a.shape[0], at[1], k}]) *
                           conjugated_if(options.conjugate_b, b[{at[0], k, at[2]}]);
    }
    return options.alpha * sum + options.beta * before[at];
  });
  const Space space = has_blas() ? any_space(random) : Space::cuda;
  const bool is_dense = random() % 2 == 0;
  const ScatteredArray left(random, types.a, a, space);
  const ScatteredArray right(random, types.b, b, space);
  const ScatteredArray result(random, types.c, before, space);
  const Array dense = to_array(b, types.b, space);
  const ArrayView terms = is_dense ? ArrayView(dense) : right.view;
  is_gram ? gram(terms, result.view, options) : matmul(left.view, terms, result.view, options);
  const std::string fault = difference(Tensor(result.view), expected, types.tolerance);
  return fault.empty() ? fault
                       : types.a.name() + " by " + types.b.name() +
                             (is_gram ? ", Hermitian: " : ": ") + fault;
}

TEST(ProductProperties, MatchPlainSums) {
  for_each_instruction_set([] { for_random_cases(check_product); });
}

TEST(Products, SumsOfTheMostNegativeValueAreExactBeyond32Bits) {
  constexpr Index nterm = 70'001;
  const Tensor values({nterm, 2}, [](const Shape& at) {
    return at[1] == 0 ? Number(-128, -128) : Number(127, -128);
  });
  const Array terms = to_array(values, "ci8", Space::cuda);
  for_each_instruction_set([&] {
    const Array sums("cf64", {2, 2}, Space::cuda);
    gram(terms, sums);
    const double n = nterm;
    EXPECT_THAT(Tensor(sums).values,
                testing::ElementsAre(n * 32768.0, 0.0, n * Number(128, -32640), n * 32513.0));
  });
}

TEST(Products, NameTheShapesThatDoNotFit) {
  const Array c("cf32", {3, 5});
  EXPECT_ERROR(matmul(Array("ci8", {3, 4}), Array("ci8", {2, 5}), c),
               "[3, 4] times [2, 5] does not give [3, 5]");
  EXPECT_ERROR(gram(Array("ci8", {4, 3}), c), "[3, 4] times [4, 3] does not give [3, 5]");
  EXPECT_ERROR(matmul(Array("f32", {3, 4}), Array("ci8", {4, 5}), c), "all real or all complex");
  EXPECT_ERROR(gram(Array("ci8", {4, 3}), Array("ci32", {3, 3})), "the result is ci32");
}

TEST(Products, FiltersAndLayoutsAreAlsoFunctionsOnArrays) {
  const auto array_of = [](const Shape& shape, DType dtype, const std::vector<Number>& values) {
    Tensor tensor;
    tensor.shape = shape;
    tensor.values = values;
    return to_array(tensor, dtype, Space::cuda);
  };
  const Array series = array_of({3, 2}, "f64", {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(Tensor(fir(series, {array_of({2}, "f64", {10, 1}), 2})).values,
              testing::ElementsAre(1.0, 2.0, 35.0, 46.0));
  EXPECT_THAT(
      Tensor(polyphase(series,
                       {.ntap = 2, .axis = 1, .coeffs = array_of({4}, "f64", {1, 10, 100, 1000})}))
          .values,
      testing::ElementsAre(301.0, 4020.0, 503.0, 6040.0));
  const Array matrix = array_of({1, 1, 1, 2, 1, 2}, "cf32", {5, 99, {1, 2}, 3});
  EXPECT_THAT(Tensor(convert_visibilities(matrix, {"storage"})).values,
              testing::ElementsAre(8.0, 2.0, 2.0, 4.0));
}

std::string check_gridding(Random& random) {
  const DType dtype = is_emulated() || random() % 2 == 0 ? "cf32" : "cf64";
  const Index nplane = pick(random, 1, 3);
  const Index nvis = pick(random, 0, 12);
  const Index side = pick(random, 1, 11);
  const Shape cells{nplane, pick(random, 1, 40), pick(random, 1, 20)};
  const Tensor values = random_tensor(random, "ci8", {nplane, nvis});
  const Tensor kernels = random_tensor(random, "ci8", {nplane, nvis, side, side});
  const Tensor corners({2, nplane, nvis}, [&](const Shape& at) {
    return static_cast<double>(pick(random, -side, cells[at[0] == 0 ? 2 : 1]));
  });
  const Tensor before = random_tensor(random, "ci8", cells);
  const Tensor expected(cells, [&](const Shape& at) {
    Number sum = before[at];
    for (Index vis = 0; vis < nvis; ++vis) {
      const Index u = at[2] - std::lround(corners[{0, at[0], vis}].real());
      const Index v = at[1] - std::lround(corners[{1, at[0], vis}].real());
      if (u >= 0 && u < side && v >= 0 && v < side)
        sum += values[{at[0], vis}] * std::conj(kernels[{at[0], vis, v, u}]);
    }
    return sum;
  });
  const ScatteredArray grid(random, dtype, before, any_space(random));
  romein(ScatteredArray(random, "ci8", values).view, to_array(corners, "i32"),
         ScatteredArray(random, dtype, kernels).view, grid.view);
  return difference(Tensor(grid.view), expected);
}

TEST(ProductProperties, GriddingAddsConjugatedKernels) {
  for_each_instruction_set([] { for_random_cases(check_gridding); });
}

}  // namespace
}  // namespace bifrost::test
