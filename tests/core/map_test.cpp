// The arrays are in `cuda`, so each test covers the CPU or a GPU, whichever the run has.

#include <fmt/format.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>

namespace bifrost::test {
namespace {

using std::log;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Formula = std::function<Number(const Shape&)>;

constexpr Number unit_i(0, 1);

Array device(DType dtype, const Shape& shape) { return {dtype, shape, Space::cuda}; }

Array row(DType dtype, const std::vector<Number>& values) {
  return to_array({{std::ssize(values)}, [&](const Shape& at) { return values[at[0]]; }}, dtype,
                  Space::cuda);
}

std::vector<Number> values_of(const ArrayView& array) { return Tensor(array).values; }

/// Random whole numbers, and the same on the device.
struct Operand {
  Tensor values;
  Array array;

  Operand(Random& random, DType dtype, const Shape& shape)
      : values(random_tensor(random, dtype, shape)), array(to_array(values, dtype, Space::cuda)) {}
  Number operator()(std::initializer_list<Index> at) const { return values[at]; }
};

class Map : public testing::Test {
 protected:
  static std::string differs(const ArrayView& array, const Formula& formula, double tolerance = 0) {
    return difference(Tensor(array), {array.shape(), formula}, tolerance);
  }

  Random random{1};
};

Number broadcast_at(const Tensor& tensor, const Shape& at) {
  Shape own = tensor.shape;
  for (int i = 1; i <= own.rank(); ++i) {
    own[own.rank() - i] = tensor.shape[own.rank() - i] == 1 ? 0 : at[at.rank() - i];
  }
  return tensor[own];
}

TEST(MapProperties, BroadcastsStridedArraysOfAnyShape) {
  for_random_cases([](Random& random) {
    Shape shape;
    for (Index rank = pick(random, 0, 3); rank > 0; --rank)
      shape.push_back(pick_one<Index>(random, {1, 2, 3, 8, 21, 32}));
    if (shape.rank() > 0 && pick(random, 0, 19) == 0)
      shape[shape.rank() - 1] *= 70'000 / shape.product();
    Shape smaller = shape;
    while (smaller.rank() > 0 && pick(random, 0, 3) == 0) smaller.erase(0);
    for (Index& length : smaller) length = pick(random, 0, 3) == 0 ? 1 : length;

    const Tensor a = random_tensor(random, "cf32", shape);
    const Tensor b = random_tensor(random, "i16", smaller);
    const ScatteredArray in_a(random, "cf32", a);
    const ScatteredArray in_b(random, "i16", b);
    const ScatteredArray out(random, "cf32", shape);
    map("c = a + b", {{"a", in_a.view}, {"b", in_b.view}, {"c", out.view}});
    const auto nonzero = [](const ArrayView& array) {
      return std::ranges::count_if(values_of(array), [](Number x) { return x != 0.0; });
    };
    if (nonzero(out.memory) != nonzero(out.view)) return std::string("it wrote outside the output");
    return difference(Tensor(out.view),
                      {shape, [&](const Shape& at) { return a[at] + broadcast_at(b, at); }});
  });
}

TEST_F(Map, NamedIndicesGiveOuterProductsTranspositionsAndLoops) {
  const Operand a(random, "f32", {37});
  const Operand b(random, "i8", {53});
  const Array outer = device("f32", {37, 53});
  map("c(i,j) = a(i) * b(j)", {{"a", a.array}, {"b", b.array}, {"c", outer}},
      {.axis_names = {"i", "j"}, .shape = outer.shape()});
  EXPECT_EQ(differs(outer, [&](const Shape& at) { return a({at[0]}) * b({at[1]}); }), "");

  const Operand m(random, "i16", {37, 53});
  const ScatteredArray turned(random, "i16", Shape{53, 37});
  map("out(t,f) = in(f,t)", {{"in", m.array}, {"out", turned.view}}, {{"t", "f"}, Shape{53, 37}});
  EXPECT_EQ(difference(Tensor(turned.view), reference::transpose(m.values, {1, 0})), "");

  const Array product = device("i64", {37});
  map(R"(y_type sum = 0;  // A matrix times a vector; m = 3 here is no assignment.
         #pragma unroll
         for (int k = 0; k < m.shape(1); ++k) {
           if (k == 5) continue;
           sum += m(i, k) * v(k);
         }
         y = sum)",
      {{"m", m.array}, {"v", b.array}, {"y", product}}, {{"i"}, Shape{37}});
  EXPECT_EQ(differs(product,
                    [&](const Shape& at) {
                      Number sum = 0;
                      for (Index k = 0; k < 53; ++k) sum += k == 5 ? 0 : m({at[0], k}) * b({k});
                      return sum;
                    }),
            "");
}

TEST_F(Map, TheIndexVectorWrapsOnceAndBroadcasts) {
  const Operand a(random, "f32", {7, 10});
  const Array shifted = device("f32", {7, 10});
  map("b = a(_ - a.shape() / 2)", {{"a", a.array}, {"b", shifted}});
  EXPECT_EQ(difference(Tensor(shifted), reference::fftshift(reference::fftshift(a.values, 0), 1)),
            "");

  const Operand pairs(random, "i32", {7, 10, 2});
  const Operand column(random, "i32", {7, 1});
  const Operand line(random, "i32", {10});
  const Array sums = device("i32", {7, 10});
  map("s(_) = p(_, -1) + c(_[0], 99) + l(_) + 1000 * _[1] + p.size() + p.shape(-1)",
      {{"s", sums}, {"p", pairs.array}, {"c", column.array}, {"l", line.array}},
      {.shape = Shape{7, 10}});
  EXPECT_EQ(differs(sums,
                    [&](const Shape& at) {
                      return pairs({at[0], at[1], 1}) + column({at[0], 0}) + line({at[1]}) +
                             static_cast<double>(1000 * at[1] + 142);
                    }),
            "");
}

TEST_F(Map, StatementsHaveSeveralOutputsAndMayWorkInPlace) {
  const Array x = row("f32", {-2, 0, 3, 4, 5, 6, 7, 8, 9});
  const Array sign = row("i8", {9, 9, 9, 9, 9, 9, 9, 9, 9});
  const Array twice = device("f64", {9});
  map("auto old = x; x = old * old; if (old == 0) return; /* x.shape */ sign = old < 0 ? -1 : 1; "
      "double_it(old, twice);",
      {{"x", x}, {"sign", sign}, {"twice", twice}},
      {.extra_code = "template <class T> __device__ void double_it(float a, T& b) { b = 2 * a; }"});
  EXPECT_THAT(values_of(x.slice(0, 0, 3)), ElementsAre(4.0, 0.0, 9.0));
  EXPECT_THAT(values_of(sign.slice(0, 0, 3)), ElementsAre(-1.0, 9.0, 1.0));
  EXPECT_THAT(values_of(twice.slice(0, 0, 3)), ElementsAre(-4.0, 0.0, 6.0));

  for (const Array& same : {quantize(x, {"f16"}), x}) {
    map("b = a + 1; b = a * 2", {{"a", same}, {"b", same}});
    EXPECT_THAT(values_of(same.slice(0, 0, 3)), ElementsAre(10.0, 2.0, 20.0));
  }
}

TEST_F(Map, MacrosMayIndexArraysAndShadowTheirNames) {
  const Operand a(random, "i32", {4, 6});
  const Array out = device("i32", {6});
  map("#define AT(array, a) array(a, j)\nout = AT(a, 3) + LAST + SQUARE(2)",
      {{"a", a.array}, {"out", out}},
      {.axis_names = {"j"},
       .shape = Shape{6},
       .extra_code = "#define LAST a(0, a.shape(1) - 1)\n#define SQUARE(a) a * a"});
  EXPECT_EQ(differs(out, [&](const Shape& at) { return a({3, at[0]}) + a({0, 5}) + 4.0; }), "");
}

TEST_F(Map, ScalarsKeepTheirTypes) {
  const Array out = device("cf64", {5});
  map("out = _[0] == 0 ? sizeof(n) + 10 * sizeof(f) + 100 * sizeof(d_type) : _[0] == 1 ? n / 2 : "
      "big % 10;"
      "if (_[0] == 3) out = z * f; if (_[0] == 4 && flag) out = d;",
      {{"out", out},
       {"n", 7},
       {"f", 0.5F},
       {"d", 0.1},
       {"big", (Index{1} << 60) + 3},
       {"z", std::complex<float>(2, -4)},
       {"flag", true}});
  EXPECT_THAT(values_of(out), ElementsAre(844.0, 3.0, 9.0, Number(1, -2), 0.1));
}

TEST_F(Map, ComplexNumbersHaveTheirArithmetic) {
  const Operand a(random, "ci8", {40});
  const Operand b(random, "cf32", {40});
  using Binary = Number (*)(Number, Number);
  const std::vector<std::pair<std::string, Binary>> cases{
      {"z + w - 2", [](Number z, Number w) { return z + w - 2.0; }},
      {"a * b.conj()", [](Number z, Number w) { return z * conj(w); }},
      {"z / w + 3 / w - z / 4", [](Number z, Number w) { return z / w + 3.0 / w - z / 4.0; }},
      {"1 - z * 0.5 + -w", [](Number z, Number w) { return 1.0 - z * 0.5 - w; }},
      {"Complex32(z.mag2(), w.mag() + z.abs())",
       [](Number z, Number w) { return Number(norm(z), abs(w) + abs(z)); }},
      {"Complex64(w.phase(), z.x - w.y + z.imag * w.real)",
       [](Number z, Number w) {
         return Number(arg(w), z.real() - w.imag() + z.imag() * w.real());
       }},
      {"exp(z / 32)", [](Number z, Number) { return exp(z / 32.0); }},
      {"sqrt(w) + log(w) + pow(w, 0.25F)",
       [](Number, Number w) { return sqrt(w) + log(w) + pow(w, 0.25); }},
      {"z.mad(w, w).msub(a, w)", [](Number z, Number w) { return z + w * w - z * w; }},
      {"(z *= w, z += 1, z /= 2, z -= w)",
       [](Number z, Number w) { return (z * w + 1.0) / 2.0 - w; }},
      {"w.assign(z == a, z != w)", [](Number, Number) { return 1.0 + unit_i; }}};
  std::string code;
  for (std::size_t k = 0; k < cases.size(); ++k) {
    code += fmt::format("{{ Complex<float> z(a), w = b; c({}, i) = {}; }}\n", k, cases[k].first);
  }
  const Array c = device("cf32", {std::ssize(cases), 40});
  map(code, {{"a", a.array}, {"b", b.array}, {"c", c}}, {{"i"}, Shape{40}});
  for (Index k = 0; k < std::ssize(cases); ++k) {
    const auto expected = [&](const Shape& at) { return cases[k].second(a({at[1]}), b({at[1]})); };
    EXPECT_EQ(differs(c.slice(0, k, k + 1), expected, 2e-6), "") << cases[k].first;
  }
}

TEST_F(Map, ComplexNumbersSurviveTheEndsOfTheirRanges) {
  const Array out = device("cf32", {5});
  map("out(0) = a * a.conj(); out(1) = big / big; out(2) = abs(big) / 1e19F; out(3) = J * "
      "n.conj(); out(4) = n.mag2()",
      {{"out", out},
       {"a", row("ci8", {{3, -128}})},
       {"big", row("cf32", {{3e19, 4e19}})},
       {"n", row("ci4", {{1, -8}})}},
      {.shape = Shape{1}, .extra_code = "const Complex32 J(0, 1);"});
  const std::vector<Number> expected{16393, 1, 5, {-8, 1}, 65};
  for (Index i = 0; i < 5; ++i) {
    EXPECT_EQ(differs(out.slice(0, i, i + 1), [&](const Shape&) { return expected[i]; }, 1e-6), "");
  }
}

TEST_F(Map, AnUnsignedDelayWrapsLikeANegativeIndex) {
  const Array out = device("i8", {3});
  map("out = a(i - delay)", {{"out", out}, {"a", row("i8", {1, 2, 3})}, {"delay", 1U}},
      {.axis_names = {"i"}});
  EXPECT_THAT(values_of(out), ElementsAre(3.0, 1.0, 2.0));
}

TEST_F(Map, MathematicsAgreesWithTheStandardLibrary) {
  using Unary = double (*)(double);
  const std::vector<std::pair<std::string, Unary>> cases{
      {"sin(100 * x) + 2 * cos(100 * x)", [](double x) { return sin(100 * x) + 2 * cos(100 * x); }},
      {"tan(x / 4) + atan(x) + asin(x / 4) + acos(x / 4)",
       [](double x) { return tan(x / 4) + atan(x) + M_PI / 2; }},
      {"exp(x) + exp2(x) + exp10(x / 2) + expm1(x)",
       [](double x) { return 2 * exp(x) - 1 + exp2(x) + pow(10, x / 2); }},
      {"log(x + 4) + log2(x + 4) + log10(x + 4)",
       [](double x) { return log(x + 4) + log2(x + 4) + log10(x + 4); }},
      {"pow(x, 2) + pow(2, x) + pow(x + 4, 0.5) + sqrt(9)",
       [](double x) { return x * x + exp2(x) + sqrt(x + 4) + 3; }},
      {"rsqrt(x + 4) + cbrt(x) + hypot(x, 1)",
       [](double x) { return 1 / sqrt(x + 4) + cbrt(x) + hypot(x, 1); }},
      {"rint(x) + 10 * floor(x) + 100 * round(x)",
       [](double x) { return rint(x) + 10 * floor(x) + 100 * round(x); }},
      {"min(x, 1) + max(x, -1.0) + abs(x) + fmod(x, 2)",
       [](double x) { return fmin(x, 1) + fmax(x, -1) + fabs(x) + fmod(x, 2); }},
      {"sinpi(x) + 2 * cospi(x) + atan2(x, -1)",
       [](double x) { return sin(M_PI * x) + 2 * cos(M_PI * x) + atan2(x, -1); }},
      {"erf(x) + normcdf(x) + tanh(x) + M_PI",
       [](double x) { return erf(x) + erfc(-x / M_SQRT2) / 2 + tanh(x) + M_PI; }},
      {"log_ndtr(x) + expn(2, 1 + x * x) + expn(3, 0)",
       [](double x) {
         const double t = 1 + x * x;
         return log(erfc(-x / M_SQRT2) / 2) + exp(-t) + t * std::expint(-t) + 0.5;
       }},
      {"isnan(log(x)) + 2 * isinf(1 / x) + fmax(NAN, x)",
       [](double x) { return (x < 0) + 2 * (x == 0) + x; }},
      {"__fdividef(x, 2) + __popc(7) + make_float2(x, 1).y", [](double x) { return x / 2 + 4; }}};
  std::string code;
  for (std::size_t k = 0; k < cases.size(); ++k)
    code += fmt::format("y({}, _) = {};\n", k, cases[k].first);
  const Tensor x({97}, [](const Shape& at) { return static_cast<double>(at[0] - 48) / 16; });
  for (const DType dtype : {"f32", "f64"}) {
    const Array y = device(dtype, {std::ssize(cases), 97});
    map(code, {{"x", to_array(x, dtype, Space::cuda)}, {"y", y}}, {.shape = Shape{97}});
    for (Index k = 0; k < std::ssize(cases); ++k) {
      const auto expected = [&](const Shape& at) { return cases[k].second(x[{at[1]}].real()); };
      EXPECT_EQ(differs(y.slice(0, k, k + 1), expected, dtype == DType("f32") ? 2e-6 : 1e-14), "")
          << cases[k].first;
    }
  }
}

TEST_F(Map, ReadsAndWritesEveryType) {
  for (const DType dtype : {"i1", "u2", "i4", "i8", "u8", "u16", "i32", "u64", "f16", "f64", "ci1",
                            "ci2", "ci4", "cu4", "ci8", "ci16", "ci32", "cf16", "cf64"}) {
    const Tensor values = random_tensor(random, dtype, {5, 13});
    const ScatteredArray in(random, dtype, values);
    const ScatteredArray out(random, dtype, values.shape);
    const Array wide = device("cf64", {5, 13});
    map("wide = in; out = in_type(in)",
        {{"in", in.view.read_only()}, {"out", out.view}, {"wide", wide}});
    EXPECT_EQ(difference(Tensor(wide), values) + difference(Tensor(out.view), values), "")
        << dtype.name();
  }
}

TEST_F(Map, Ci4IsOneByteWithItsRealPartHigh) {
  const Array packed = row("ci4", {{1, -2}, {-8, 7}});
  const Array bytes = device("i8", {2});
  map("bytes = z.real_imag; z.real_imag = (z.real_imag << 4) | (z.real_imag >> 4 & 15); z = "
      "Complex32(z) + 1",
      {{"z", packed.slice(0, 0, 1)}, {"bytes", bytes.slice(0, 0, 1)}});
  EXPECT_THAT(values_of(bytes), ElementsAre(0x1E + 0.0, 0.0));
  EXPECT_THAT(values_of(packed), ElementsAre(Number(-1, 1), Number(-8, 7)));
}

TEST_F(Map, ALastAxisCanMakeVectors) {
  const Operand a(random, "ci8", {9, 2});
  const Array b = device("f32", {9, 3});
  map("b_type::value_type first = a[0].real; b = b_type(first, a[1].mag2(), 7)",
      {{"a", MapValue::vectors(a.array)}, {"b", MapValue::vectors(b)}});
  EXPECT_EQ(
      differs(b,
              [&](const Shape& at) {
                return at[1] == 0 ? a({at[0], 0}).real() : at[1] == 1 ? norm(a({at[0], 1})) : 7;
              }),
      "");
  EXPECT_ERROR(MapValue::vectors(b.transposed({1, 0})), "must be contiguous");
}

TEST_F(Map, AtomicsCountFromEveryThread) {
  const Operand a(random, "u2", {100'000});
  const Array counts = device("i32", {4});
  map("atomicAdd(&counts(a), 1)", {{"a", a.array}, {"counts", counts}}, {.shape = a.array.shape()});
  EXPECT_EQ(differs(counts,
                    [&](const Shape& at) {
                      return static_cast<double>(
                          std::ranges::count(a.values.values, static_cast<double>(at[0])));
                    }),
            "");
}

TEST_F(Map, AtomicsReachAnElementThatIsBroadcast) {
  const Operand a(random, "i8", {3, 64});
  const MapOptions options{.extra_code =
                               "void add(float& total, float x) { atomicAdd(&total, x); }"};
  const Array rows = device("f32", {3, 1});
  const Array columns = device("f32", {1, 64});
  for (const Array& sums : {rows, columns})
    map("add(s, a)", {{"s", sums}, {"a", a.array}}, options);
  EXPECT_EQ(difference(Tensor(rows), reference::reduce(a.values, 1, 64)), "");
  EXPECT_EQ(difference(Tensor(columns), reference::reduce(a.values, 0, 3)), "");
}

TEST_F(Map, NeitherValuesNorLengthsNorStridesRecompile) {
  const auto run = [&](Index nframe, float gain, bool reversed) {
    const Operand a(random, "f32", {nframe, 6});
    const Array b = device("f32", {nframe, 6});
    map("b = a * gain  /* recompiling */",
        {{"a", a.array}, {"b", reversed ? b.reversed(1) : ArrayView(b)}, {"gain", gain}});
    EXPECT_EQ(differs(b,
                      [&](const Shape& at) {
                        return a({at[0], reversed ? 5 - at[1] : at[1]}) * double{gain};
                      }),
              "");
  };
  run(1, 2, false);
  const Index ncompiled = kernel_cache_status().ncompiled;
  for (const Index nframe : {0, 2, 7, 4096}) run(nframe, static_cast<float>(nframe), nframe == 7);
  EXPECT_EQ(kernel_cache_status().ncompiled, ncompiled);
}

TEST_F(Map, AResultTooLargeForTheCacheIsWhole) {
  if (is_emulated()) GTEST_SKIP() << "it would take long, and a GPU has no such path";
  const Index size = (9 << 20) + 5;
  const Array a = device("i32", {size});
  const Array b = device("i32", {size + 6});
  map("a = 3 * i", {{"a", a}}, {.axis_names = {"i"}});
  map("b = a + 1", {{"a", a}, {"b", b.slice(0, 3, size + 3)}});
  Index i = -3;
  const Array result = copy(b, Space::system);
  for (const int value : result.values<int>()) {
    ASSERT_EQ(value, i >= 0 && i < size ? 3 * i + 1 : 0) << i;
    ++i;
  }
}

TEST_F(Map, ManagedArraysGoWithEitherSideAndAreReadyOnReturn) {
  const Array managed("f32", {3}, Space::cuda_managed);
  map("m = d + 1", {{"m", managed}, {"d", row("f32", {1, 2, 3})}});
  EXPECT_THAT(managed.values<float>(), ElementsAre(2, 3, 4));
  if (!has_host_compiler()) return;
  const Array pinned("f32", {3}, Space::cuda_host);
  map("m = d + 1", {{"m", pinned}, {"d", managed}});
  EXPECT_THAT(pinned.values<float>(), ElementsAre(3, 4, 5));
}

TEST_F(Map, CodeAsEditorsSaveItMeansTheSame) {
  const Array out = device("i32", {1});
  map("\uFEFF#define N \\\r\n 5 // five\r\n\tout\u00A0= N \u2212 2 // no semicolon\r",
      {{"out", out}});
  EXPECT_THAT(values_of(out), ElementsAre(3.0));
}

TEST_F(Map, AWrongExpressionShowsItsOwnLine) {
  const Array a = device("f32", {2, 3});
  const auto error_for = [&](const std::string& code, const MapOptions& options = {}) {
    return error_of([&] { map(code, {{"a", a}, {"b", a.read_only()}}, options); });
  };
  EXPECT_THAT(error_for("a = 1;\r\n  a += gian * b.shape(0);\na = 2"),
              AllOf(HasSubstr("map: line 2: "), HasSubstr("gian"),
                    testing::EndsWith("\n    a += gian * b.shape(0);")));
  EXPECT_THAT(error_for("a = 1;\na = b(0)", {.func_name = "mine"}),
              AllOf(HasSubstr("mine: line 2: "), HasSubstr("one index for each of its axes")));
  EXPECT_THAT(error_for("a = f(1)", {.extra_code = "\nfloat f(int x) { return y; }"}),
              AllOf(HasSubstr("line 2 of extra_code: "), HasSubstr("return y;")));
  EXPECT_THAT(error_for("b = a"), AllOf(HasSubstr("line 1: "), HasSubstr("\n    b = a")));
  EXPECT_THAT(error_for("if (b > 0) {\n  a = b;\n\n"), HasSubstr("\n    a = b;"));
  EXPECT_THAT(error_for("a = 4"), HasSubstr("nothing was thrown"));
  EXPECT_THAT(values_of(a), testing::Each(4.0));
}

TEST_F(Map, RefusesWrongArguments) {
  const Array a = device("f32", {2, 3});
  const Array b = device("f32", {2});
  EXPECT_ERROR(map("a = b", {{"a", a}, {"b", b}}),
               "'b' has the shape [2], which does not broadcast with the [2, 3]");
  EXPECT_ERROR(map("a = b", {{"a", a}, {"b", b}}, {.shape = a.shape()}),
               "does not broadcast to [2, 3]");
  EXPECT_ERROR(map("b += a", {{"a", a}, {"b", a.slice(0, 0, 1)}}),
               "'b' is assigned to, but its shape [1, 3]");
  EXPECT_ERROR(map("a = b", {{"a", a}, {"b", Array("f32", {3})}}),
               "'a' is in cuda memory and 'b' is in system");
  EXPECT_ERROR(map("a = 1", {{"a", a}}, {.axis_names = {"i"}}), "1 axis_names for 2 axes");
  EXPECT_ERROR(map("a = 1", {{"a", a}}, {.axis_names = {"_i", "j"}}), "'_i' cannot be a name");
  EXPECT_ERROR(map("a = 1", {{"a", a}, {"x; y", 1}}), "'x; y' cannot be a name");
  EXPECT_ERROR(map("a = 1", {{"a", a}, {"float", 1}}), "'float' cannot be a name");
  EXPECT_ERROR(map("a = 1", {{"a", a}, {"a", 1}}), "'a' is given twice");
  EXPECT_ERROR(map("a = 1", {{"a", a}}, {.shape = Shape{-2, 3}}), "negative length");
  EXPECT_ERROR(map("a = 1", {{"a", 1}}), "no array");
  EXPECT_ERROR(map("a = 1", {{"a", Array()}}), "'a' has no memory");
  EXPECT_ERROR(map(" // nothing\n", {{"a", a}}), "the code is empty");
}

TEST_F(Map, OnTheHostAMissingCompilerAndADivisionByZeroAreErrors) {
  if (!has_host_compiler()) GTEST_SKIP() << "there is no compiler";
  const Array zeros("i32", {100'000});
  {
    const Setting no_choice("BIFROST_CXX", "");
    const Setting no_programs("PATH", "/nonexistent");
    EXPECT_ERROR(map("a = 12345", {{"a", zeros}}), "install g++, or set BIFROST_CXX");
  }
  {
    const Setting broken("BIFROST_CXX", "false");
    EXPECT_ERROR(map("a = 12345", {{"a", zeros}}), "false failed, and gave no reason");
  }
  EXPECT_ERROR(map("a = 5 % a", {{"a", zeros}}), "map: an integer was divided by zero");
  EXPECT_ERROR(map("a = f()", {{"a", zeros}}, {.extra_code = "extern \"C\" int f();"}),
               "undefined symbol: f");
}

}  // namespace
}  // namespace bifrost::test
