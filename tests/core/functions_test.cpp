// The arrays are in `cuda`, so each test covers the CPU or a GPU, whichever the run has.

#include <fmt/format.h>

#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <numeric>

namespace bifrost::test {
namespace {

using Terms = std::vector<Number>;

Array on_device(DType dtype, const Terms& values) {
  return to_array({{std::ssize(values)}, [&](const Shape& at) { return values[at[0]]; }}, dtype,
                  Space::cuda);
}

Terms terms_of(const ArrayView& array) { return Tensor(array).values; }

// `formula` of the elements of each row, in the order of `_index`. The axes stay.
Tensor by_rows(const Tensor& in, const std::vector<int>& axes,
               const std::function<Number(const Terms&)>& formula) {
  Shape kept = in.shape;
  Shape row = Shape::filled(in.shape.rank(), 1);
  for (const int axis : axes) std::swap(kept[axis], row[axis]);
  return {kept, [&](const Shape& first) {
            return formula(Tensor(row, [&](Shape at) {
                             for (int axis = 0; axis < at.rank(); ++axis) at[axis] += first[axis];
                             return in[at];
                           }).values);
          }};
}

Number total_of(const Terms& terms) {
  return std::accumulate(terms.begin(), terms.end(), Number());
}

// Any element that is missed, taken twice or taken for another changes it.
const Reduction checksum({.inputs = "f32 x",
                          .outputs = "f64 sum, f32 least",
                          .map = "x * (_index % 1000 + 1.0), x",
                          .combine = "a.sum + b.sum, min(a.least, b.least)",
                          .identity = "0, 5000"});

std::string checksum_difference(const Tensor& values, const ArrayView& array,
                                const std::vector<int>& axes) {
  const std::vector<Array> out = checksum({array}, {axes, true});
  const auto weighted = [](const Terms& terms) {
    Number sum;
    for (std::size_t i = 0; i < terms.size(); ++i)
      sum += terms[i] * static_cast<double>(i % 1000 + 1);
    return sum;
  };
  const auto least = [](const Terms& terms) {
    double found = 5000;
    for (const Number term : terms) found = std::min(found, term.real());
    return found;
  };
  return difference(Tensor(out[0]), by_rows(values, axes, weighted)) +
         difference(Tensor(out[1]), by_rows(values, axes, least));
}

TEST(FunctionsProperties, AReductionTakesEachElementOnceInAnyLayout) {
  for_random_cases([](Random& random) {
    Shape shape;
    std::vector<int> axes;
    for (Index rank = pick(random, 1, 4); shape.rank() < rank;) {
      if (pick(random, 0, 1) == 1) axes.push_back(shape.rank());
      shape.push_back(pick(random, 1, rank > 2 ? 7 : 60));
    }
    const Tensor values = random_tensor(random, "f32", shape);
    return checksum_difference(values, ScatteredArray(random, "f32", values).view, axes);
  });
}

// Each takes another way through the CPU's loops, or through a GPU's.
const std::vector<std::pair<Shape, std::vector<int>>> large_cases{
    {{70'001}, {0}},         {{67, 301}, {1}},   {{3001, 3}, {1}},   {{35, 2100}, {0}},
    {{2203, 41}, {0}},       {{66'003, 2}, {0}}, {{3, 50, 37}, {1}}, {{901, 9, 2}, {0, 2}},
    {{300, 2, 233}, {0, 2}}, {{2, 1501, 3}, {1}}};

TEST(Functions, LargeReductionsTakeEachElementOnce) {
  Random random(1);
  for (const auto& [shape, axes] : large_cases) {
    const Tensor values = random_tensor(random, "f32", shape);
    EXPECT_EQ(checksum_difference(values, to_array(values, "f32", Space::cuda), axes), "")
        << shape.to_string();
  }
}

TEST(Functions, SoftmaxCarriesEachRowThroughItsPasses) {
  Random random(2);
  for (const std::size_t which : {0, 1, 3, 4, 5, 9}) {
    const auto& [shape, axes] = large_cases[which];
    const Tensor whole = random_tensor(random, "f32", shape);
    const Tensor values(shape, [&](const Shape& at) { return 800.0 + whole[at] / 128.0; });
    const Tensor terms(shape, [&](const Shape& at) { return std::exp(values[at] - 800.0); });
    const Tensor sums = by_rows(terms, axes, total_of);
    const Tensor expected(shape, [&](const Shape& at) {
      Shape row = at;
      for (const int axis : axes) row[axis] = 0;
      return terms[at] / sums[row];
    });
    const Array array = to_array(values, "f32", Space::cuda);
    softmax(array, array, {axes});
    EXPECT_EQ(difference(Tensor(array), expected, 1e-6), "") << shape.to_string();
  }
}

TEST(Functions, StatisticsFollowNumPy) {
  using enum Statistic;
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const auto of = [](Statistic which, const Array& in, const char* dtype, double ddof = 0) {
    const Array out = statistic(which, in, {}, ddof);
    EXPECT_EQ(out.dtype().name(), dtype);
    EXPECT_EQ(out.rank(), 0);
    return terms_of(out.broadcast({1}))[0];
  };
  const Array bytes = on_device("i8", {100, -128, 100, -128, 6});
  EXPECT_EQ(of(sum, bytes, "i64"), -50.0);
  EXPECT_EQ(of(product, bytes, "i64"), 983'040'000.0);
  EXPECT_EQ(of(min, bytes, "i8"), -128.0);
  EXPECT_EQ(of(argmax, bytes, "i64"), 0.0);
  EXPECT_EQ(of(mean, bytes, "f64"), -10.0);
  EXPECT_EQ(of(variance, bytes, "f64", 1), 13'076.0);

  const Array gappy = on_device("cf32", {{1, 2}, {0, nan}, {7, 10}, {nan, 0}});
  EXPECT_EQ(of(argmin, gappy, "i64"), 1.0);
  EXPECT_TRUE(std::isnan(of(deviation, gappy, "f32").real()));
  EXPECT_EQ(of(nan_mean, gappy, "cf32"), Number(4, 6));
  EXPECT_EQ(of(nan_deviation, gappy, "f32"), 5.0);
  EXPECT_TRUE(std::isnan(of(nan_variance, gappy, "f32", 2).real()));

  EXPECT_EQ(of(max, on_device("u2", {1, 0, 3, 2}), "u8"), 3.0);
  EXPECT_EQ(of(sum, on_device("ci4", {{-8, 7}, {-8, 1}}), "cf32"), Number(-16, 8));
  EXPECT_EQ(of(sum, Array("i8", {0, 3}, Space::cuda), "i64"), 0.0);
  EXPECT_ERROR(statistic(max, Array("f32", {0, 3})), "max: axis 0 has no elements");
  EXPECT_ERROR(statistic(sum, bytes, {{{0, -1}}}), "sum: axis 0 is given twice");
  EXPECT_ERROR(statistic(sum, bytes, {{{1}}}), "there is no axis 1 among 1");
  EXPECT_ERROR(statistic(sum, bytes, bytes, {}), "'out' has the shape");
}

TEST(Functions, AReductionBroadcastsAndMayWriteOverItsInput) {
  const Reduction distance({.inputs = "T a, T b, f64 unit",
                            .outputs = "T length",
                            .state = "wide(T)",
                            .map = "squared(a - b)",
                            .combine = "a + b",
                            .identity = "0",
                            .finish = "length = sqrt(total) / unit + _count",
                            .preamble = "T squared(T x) { return x * x; }"});
  const Array points = reshape(on_device("f32", {4, 5, 7, 9}), {2, 2});
  const ArrayView column = points.slice(0, 1, 2).merged(0).value();
  distance({points, on_device("f32", {1}), 5}, {column.reversed(0)}, {{{-1}}});
  EXPECT_EQ(terms_of(points), (Terms{4, 5, 4, 3}));
}

TEST(Functions, AnElementwiseFunctionHasABodyForEachType) {
  const Elementwise measure({.inputs = "T x, floating(real(T)) gain",
                             .outputs = "floating(real(T)) size, u8 kind",
                             .body = "size = gain * abs(x); kind = 3",
                             .bodies = {{"complex", "size = gain * x.mag(); kind = 1"},
                                        {"u8, u16", "size = gain * x; kind = FIRST + sizeof(T)"}},
                             .preamble = "#define FIRST 10"});
  const std::vector<std::tuple<DType, Number, Terms>> cases{
      {"ci8", {3, -4}, {10, 1}}, {"u16", 7, {14, 12}}, {"f64", -1.5, {3, 3}}};
  for (const auto& [dtype, value, expected] : cases) {
    const std::vector<Array> out = measure({on_device(dtype, {value}), 2});
    EXPECT_EQ(out[0].dtype(), dtype.as_real().as_floating());
    EXPECT_EQ(out[0].space(), Space::cuda);
    EXPECT_EQ((Terms{terms_of(out[0])[0], terms_of(out[1])[0]}), expected);
  }
}

TEST(Functions, ElementwiseOutputsMayBeTheInputs) {
  const Elementwise butterfly({"T a, T b", "T sum, T gap", "sum = a + b; gap = a - b"});
  const Array x = on_device("i32", {1, 2, 4});
  const Array y = on_device("i32", {10, 20, 40});
  butterfly({x, y.reversed(0)}, {x, y});
  EXPECT_EQ(terms_of(x), (Terms{41, 22, 14}));
  EXPECT_EQ(terms_of(y), (Terms{-39, -18, -6}));
  Elementwise({"T x", "T y", "y = 2 * x; y += x"})({y}, {y});
  EXPECT_EQ(terms_of(y), (Terms{-117, -54, -18}));
}

TEST(Functions, NewLengthsAndValuesCompileNothing) {
  checksum({Array("f32", {40, 5000}, Space::cuda)}, {{{1}}});
  const Index before = kernel_cache_status().ncompiled;
  checksum({Array("f32", {41, 6000}, Space::cuda)}, {{{1}}});
  EXPECT_EQ(kernel_cache_status().ncompiled, before);
}

TEST(Functions, DeclarationsAreReadAsPeopleWriteThem) {
  const Elementwise twice(
      {"\xEF\xBB\xBF float32  x, // the data\r\n\tint64 n,\r\n", "double y;", "y = n * x"});
  EXPECT_EQ(terms_of(twice({on_device("f32", {1.5}), 2})[0]), Terms{3});
}

TEST(Functions, MistakesInDeclarationsAndCallsAreNamed) {
  EXPECT_ERROR(Elementwise({"x", "T y", "y = x"}), "inputs: 'x' is not a type and a name");
  EXPECT_ERROR(Elementwise({"f33 x", "T y", "y = x"}), "f33");
  EXPECT_ERROR(Elementwise({"T x", "rael(T) y", "y = x"}), "did you mean 'real'");
  EXPECT_ERROR(Elementwise({"T x", "real(T y", "y = x"}), "is not a type and a name");
  EXPECT_ERROR(Elementwise({"T x", "T x", "x = x"}), "the name 'x' is given twice");
  EXPECT_ERROR(Elementwise({"T x", "T y"}), "there is no body");
  EXPECT_ERROR(Elementwise({"T x", "T y", "", {{"float", "y = x"}}}), "a kind or a type");
  EXPECT_ERROR(Reduction({"T x", "T y", "", "x", "", "0"}), "there is no combine");
  EXPECT_ERROR(Reduction({"T x", "T total", "", "x", "a + b", "0"}), "cannot be a name");
  EXPECT_ERROR(Reduction({"T x", "T y, T z", "T", "x", "a + b", "0"}), "there must be a finish");

  const Elementwise add(
      {.inputs = "T a, T b", .outputs = "T c", .body = "c = a + b", .name = "add"});
  const Array bytes("u8", {3}, Space::cuda);
  EXPECT_ERROR(add({bytes}), "add: its inputs are a, b, but the call has 1");
  EXPECT_ERROR(add({bytes, Array("f32", {3}, Space::cuda)}), "'b' is f32, but must be u8, as T is");
  EXPECT_ERROR(add({bytes, 256}), "'b' is u8, which cannot hold that i32 number");
  EXPECT_ERROR(add({bytes, 0.5}), "cannot hold that f64 number");
  EXPECT_ERROR(add({bytes, Array("u8", {3})}), "'a' is in cuda memory and 'b' is in system");
  EXPECT_ERROR(add({bytes, bytes.slice(0, 0, 2)}), "does not broadcast");
  EXPECT_ERROR(add({bytes, 1}, {bytes.slice(0, 0, 1)}), "'c' has the shape");
  EXPECT_ERROR(add({bytes, 1}, {bytes.read_only()}), "'c' is read-only");
  EXPECT_ERROR(Elementwise({"T x", "U y", "y = x"})({bytes}), "nothing tells what U is");
}

TEST(Functions, AMistakeInTheCodeIsTracedToItsText) {
  const Array x("f32", {3}, Space::cuda);
  const auto error_for = [&](const char* map, const char* combine, const char* finish) {
    return error_of([&] { Reduction({"T x", "T y", "", map, combine, "0", finish})({x}); });
  };
  EXPECT_THAT(error_for("gian * x", "a + b", ""), testing::HasSubstr("line 1 of map: "));
  EXPECT_THAT(error_for("x", "auto c = a;\nreturn c + x;", ""),
              testing::AllOf(testing::HasSubstr("line 2 of combine: "),
                             testing::EndsWith("return c + x;")));
  EXPECT_THAT(error_for("x", "a + b", "y = totl"), testing::HasSubstr("line 1 of finish: "));
  EXPECT_ERROR(Reduction({"T x", "T p, T q", "", "x", "a.p, a.q", "0, 0"})({x}),
               "one expression for each field");
  EXPECT_ERROR(Elementwise({"T x", "T y", "y = x", {}, "\nT f() { return q; }"})({x}),
               "line 2 of preamble: ");
}

}  // namespace
}  // namespace bifrost::test
