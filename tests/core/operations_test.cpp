#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <numeric>

namespace bifrost::test {
namespace {

const std::vector<DType> every_type{"u1",  "i1",   "u2",   "i2",   "u4",   "i4",   "u8",
                                    "i8",  "u16",  "i16",  "i32",  "u32",  "i64",  "u64",
                                    "f16", "f32",  "f64",  "ci1",  "ci2",  "ci4",  "ci8",
                                    "cu8", "ci16", "ci32", "ci64", "cf16", "cf32", "cf64"};

// Mostly small, and now and then large enough to be cut into tiles for several threads.
Shape random_shape(Random& random, Index least_rank = 1) {
  Shape shape;
  for (Index rank = pick(random, least_rank, 4); rank > 0; --rank) {
    shape.push_back(pick_one<Index>(random, {1, 2, 2, 3, 4, 5, 8, 12, 17}));
  }
  const Index budget = pick(random, 0, 24) == 0 ? 120'000 : 1500;
  Index& stretched = shape[static_cast<int>(pick(random, 0, shape.rank() - 1))];
  stretched *= pick(random, 1, std::max<Index>(1, budget / shape.product()));
  return shape;
}

int any_axis(Random& random, const Shape& shape) {
  return static_cast<int>(pick(random, 0, shape.rank() - 1));
}

/// An operation's input, and a way to check its result when both are scattered through memory.
struct Case {
  Random& random;
  DType dtype;
  Tensor input;

  Case(Random& generator, const std::vector<DType>& types, const Shape& shape)
      : random(generator),
        dtype(pick_one(random, types)),
        input(random_tensor(random, dtype, shape)) {}

  template <class Options>
  std::string check(const Options& options, const Tensor& expected, DType result_type,
                    double tolerance = 0) const {
    const ScatteredArray in(random, dtype, input, any_space(random));
    const ScatteredArray out(random, result_type, expected.shape, any_space(random));
    prepare(in.view, options)(in.view, out.view);
    std::string complaint = difference(Tensor(out.view), expected, tolerance);
    if (complaint.empty()) complaint = difference(Tensor(in.view), input);
    const auto nonzero = [](const ArrayView& array) {
      return std::ranges::count_if(Tensor(array).values, [](Number x) { return x != 0.0; });
    };
    if (nonzero(out.memory) != nonzero(out.view)) complaint = "it wrote outside the output";
    return complaint.empty() ? ""
                             : dtype.name() + input.shape.to_string() + " to " +
                                   result_type.name() + ": " + complaint;
  }
};

Array on_device(const ArrayView& array) { return copy(array, Space::cuda); }
Array on_host(const ArrayView& array) { return copy(array, Space::system); }

void for_all_cases(const std::function<std::string(Random&)>& property) {
  for_each_instruction_set([&] { for_random_cases(property); });
}

TEST(Operations, TransposeMatchesItsDefinition) {
  for_all_cases([](Random& random) {
    const Case test(random, every_type, random_shape(random));
    Shape order = test.input.shape;
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    TransposeOptions options;
    for (const Index axis : order) options.axes.emplace_back(static_cast<int>(axis));
    return test.check(options, reference::transpose(test.input, order), test.dtype);
  });
}

TEST(Operations, ReverseSliceAndShiftMatchTheirDefinitions) {
  for_all_cases([](Random& random) {
    const Case test(random, every_type, random_shape(random));
    const int axis = any_axis(random, test.input.shape);
    const Index length = test.input.shape[axis];
    const Index begin = pick(random, 0, length - 1);
    const Index end = pick(random, begin + 1, length);
    const Index step = pick(random, 1, 3);
    const bool inverse = step == 1;
    return test.check(ReverseOptions{{axis}}, reference::reverse(test.input, axis), test.dtype) +
           test.check(SliceOptions{axis, begin - length, end, step},
                      reference::slice(test.input, axis, begin, end, step), test.dtype) +
           test.check(FftShiftOptions{{axis}, inverse},
                      reference::fftshift(test.input, axis, inverse), test.dtype);
  });
}

TEST(Operations, QuantizeClipsAndRoundsHalfToEven) {
  for_all_cases([](Random& random) {
    const Case test(random, {"f32", "cf32", "f64", "f16", "i16", "ci8", "i32"},
                    random_shape(random));
    const DType dtype = pick_one<DType>(random, {"i1", "i2", "i4", "i8", "i16", "i32", "i64", "u1",
                                                 "u2", "u4", "u8", "u16", "u32"})
                            .with_complex(test.dtype.is_complex());
    const double scale = pick_one<double>(random, {1, 0.5, 0x1p-7, -0x1p-9, 64, 0x1p23});
    return test.check(QuantizeOptions{dtype, scale}, reference::quantize(test.input, dtype, scale),
                      dtype);
  });
}

TEST(Operations, UnpackKeepsValues) {
  for_all_cases([](Random& random) {
    const Case test(random, {"i1", "i2", "i4", "u1", "u2", "u4", "ci1", "ci2", "ci4"},
                    random_shape(random));
    const DType dtype = pick_one<DType>(random, {test.dtype.with_nbit(8), "i16", "f32", "f64"})
                            .with_complex(test.dtype.is_complex());
    const bool top = pick(random, 0, 1) == 1;
    const double gain = top ? 256 >> test.dtype.component_nbit() : 1;
    return test.check(UnpackOptions{dtype, top},
                      reference::map(test.input, [&](Number x) { return x * gain; }), dtype);
  });
}

TEST(Operations, DetectMatchesItsDefinitionInEveryMode) {
  for_all_cases([](Random& random) {
    Shape shape = random_shape(random);
    const int axis = any_axis(random, shape);
    shape[axis] = pick(random, 0, 5) == 0 ? 1 : 2;
    const auto mode =
        pick_one<std::string>(random, {"scalar", "stokes_i", "stokes", "coherence", "jones"});
    const bool may_be_real = mode == "scalar" || mode == "stokes_i";
    const Case test(random, {"ci4", "ci8", "ci16", "cf32", "cf64", may_be_real ? "i16" : "cf32"},
                    shape);
    const DType result = test.dtype.as_floating().with_complex(mode == "jones" && shape[axis] == 2);
    return test.check(DetectOptions{mode, axis}, reference::detect(test.input, mode, axis), result,
                      1e-6);
  });
}

TEST(Operations, ReduceMatchesItsDefinitionForEveryOp) {
  for_all_cases([](Random& random) {
    const Case test(random, {"i8", "u8", "i16", "u16", "f32", "f64", "ci4", "ci8", "ci16", "cf32"},
                    random_shape(random));
    const int axis = any_axis(random, test.input.shape);
    Index factor = pick(random, 1, test.input.shape[axis]);
    while (test.input.shape[axis] % factor != 0) ++factor;
    auto op = pick_one<std::string>(random, {"sum", "mean", "stderr", "min", "max"});
    if (pick(random, 0, 2) == 0 || (test.dtype.is_complex() && op[0] == 'm' && op != "mean"))
      op = "pwr" + op;
    const DType result =
        test.dtype.as_floating().with_complex(test.dtype.is_complex() && op[0] != 'p');
    return test.check(ReduceOptions{axis, factor, op},
                      reference::reduce(test.input, axis, factor, op), result, 2e-5);
  });
}

TEST(Operations, AccumulateAndScrunchAreExactForIntegers) {
  for_all_cases([](Random& random) {
    const Case test(random, {"i4", "i8", "u8", "i16", "u16", "ci8", "i32"}, random_shape(random));
    const Index count = pick(random, 1, std::min<Index>(test.input.shape[0], 30'000));
    const Tensor means = reference::map(
        reference::reduce(test.input, 0, count, "mean"),
        [](Number x) { return Number(std::nearbyint(x.real()), std::nearbyint(x.imag())); });
    const DType sums = test.dtype.with_nbit(test.dtype == DType("i32") && count > 1 ? 64 : 32);
    return test.check(AccumulateOptions{count}, reference::reduce(test.input, 0, count), sums) +
           test.check(ScrunchOptions{count}, means, test.dtype);
  });
}

struct Transform {
  Shape shape;
  std::vector<int> axes;
  FftOptions options;

  explicit Transform(Random& random) : shape(random_shape(random)), axes(shape.rank()) {
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random);
    axes.resize(pick(random, 1, std::min(3, shape.rank())));
    for (const int axis : axes) {
      shape[axis] = std::min(shape[axis], pick_one<Index>(random, {15, 32, 100}));
      options.axes.emplace_back(axis);
    }
    options.double_precision = pick(random, 0, 2) == 0;
  }

  DType result_type(DType input) const {
    return options.double_precision || input.component_nbit() == 64 ? "cf64" : "cf32";
  }
  double tolerance(DType input) const { return result_type(input) == DType("cf64") ? 1e-13 : 2e-6; }
};

TEST(Operations, ComplexFftMatchesTheDefiningSum) {
  for_random_cases([](Random& random) {
    Transform transform(random);
    FftOptions& options = transform.options;
    options.inverse = pick(random, 0, 1) == 1;
    options.apply_fftshift = pick(random, 0, 1) == 1;
    const Case test(random, {"ci4", "ci8", "ci16", "cf32", "cf64"}, transform.shape);
    Tensor expected = reference::to_unity(test.input, test.dtype);
    for (const int axis : transform.axes) {
      if (options.apply_fftshift && options.inverse)
        expected = reference::fftshift(expected, axis, true);
      expected = reference::dft(expected, axis, options.inverse);
      if (options.apply_fftshift && !options.inverse)
        expected = reference::fftshift(expected, axis);
    }
    return test.check(options, expected, transform.result_type(test.dtype),
                      transform.tolerance(test.dtype));
  });
}

TEST(Operations, RealFftMatchesTheDefiningSumAndComesBackScaled) {
  for_random_cases([](Random& random) {
    Transform transform(random);
    const Case test(random, {"i8", "u8", "i16", "u16", "f32", "f64"}, transform.shape);
    const Tensor signal = reference::to_unity(test.input, test.dtype);
    Tensor spectrum = signal;
    double gain = 1;
    for (const int axis : transform.axes) {
      spectrum = reference::dft(spectrum, axis);
      gain *= static_cast<double>(transform.shape[axis]);
    }
    const int halved = transform.axes.back();
    spectrum = reference::slice(spectrum, halved, 0, transform.shape[halved] / 2 + 1);
    const DType complex = transform.result_type(test.dtype);
    const std::string forward =
        test.check(transform.options, spectrum, complex, transform.tolerance(test.dtype));

    Case back(random, {complex}, spectrum.shape);
    back.input = Tensor(to_array(spectrum, complex));
    transform.options.real_output = true;
    transform.options.real_length = transform.shape[halved];
    return forward + back.check(transform.options,
                                reference::map(signal, [&](Number x) { return x * gain; }),
                                complex.as_real(), transform.tolerance(test.dtype));
  });
}

TEST(Operations, PackedValuesStartInTheHighestBits) {
  const Tensor one({1}, [](const Shape&) { return Number(1, -2); });
  EXPECT_EQ(on_host(quantize(to_array(one, "cf32", Space::cuda), {"ci4"})).data()[0],
            std::byte{0x1E});

  const std::array<std::uint8_t, 2> bytes{0b00'01'10'11, 0b11'00'00'01};
  const Array codes = on_device({bytes.data(), "u2", {2, 4}});
  EXPECT_THAT(on_host(unpack(codes, UnpackOptions{})).values<std::uint8_t>(),
              testing::ElementsAre(0, 1, 2, 3, 3, 0, 0, 1));
  EXPECT_THAT(on_host(unpack(codes, {.low_bits_first = true})).values<std::uint8_t>(),
              testing::ElementsAre(3, 2, 1, 0, 1, 0, 0, 3));
  EXPECT_THAT(on_host(unpack(codes.reinterpreted("ci4", {2}), {.low_bits_first = true}))
                  .values<std::int8_t>(),
              testing::ElementsAre(-5, 1, 1, -4));
}

TEST(Operations, NonFiniteValuesHaveDefinedResults) {
  for_each_instruction_set([] {
    std::vector<float> values(100, 1);
    values[0] = values[99] = std::nanf("");
    values[1] = values[98] = -std::numeric_limits<float>::infinity();
    const Array in = on_device({values.data(), "f32", {100}});
    const Array bytes = on_host(quantize(in, {"i8"}));
    EXPECT_THAT(bytes.values<std::int8_t>().first(3), testing::ElementsAre(0, -127, 1));
    EXPECT_THAT(bytes.values<std::int8_t>().last(3), testing::ElementsAre(1, -127, 0));
    EXPECT_TRUE(std::isnan(on_host(reduce(in.slice(0, 0, 99), {.op = "max"})).at<float>({0})));
    EXPECT_TRUE(std::isnan(on_host(reduce(in.slice(0, 1, 100), {.op = "min"})).at<float>({0})));
  });
}

TEST(Operations, SixtyFourBitIntegersKeepEveryBit) {
  const std::array<std::int64_t, 2> values{(Index{1} << 62) + 1, -5};
  EXPECT_THAT(
      on_host(quantize(on_device({values.data(), "i64", {2}}), {"u64"})).values<std::uint64_t>(),
      testing::ElementsAre((1ULL << 62) + 1, 0));
}

TEST(Operations, LongSumsKeepTheirPrecision) {
  std::vector<float> values(20'000'000, 0.1F);
  const Array in = on_device({values.data(), "f32", {std::ssize(values)}});
  EXPECT_NEAR(on_host(reduce(in, {.op = "mean"})).at<float>({0}), 0.1, 1e-5);
}

TEST(Operations, HalfPrecisionRoundsOnceAndKeepsEveryValue) {
  __extension__ using Half = _Float16;
  std::vector<std::uint16_t> every(0x7C01);
  std::iota(every.begin(), every.end(), 0);
  const Array wide =
      on_host(quantize(on_device({every.data(), "f16", {std::ssize(every)}}), {"f64"}));
  // Each value, the tie above it, and that tie's neighbours, with both signs.
  std::vector<double> probes;
  for (std::size_t i = 0; i + 1 < every.size(); ++i) {
    const double value = wide.values<double>()[i];
    ASSERT_EQ(value, static_cast<double>(std::bit_cast<Half>(every[i])));
    const double tie = (value + std::min(65536.0, wide.values<double>()[i + 1])) / 2;
    probes.insert(probes.end(), {-value, tie, std::nextafter(tie, 0), -std::nextafter(tie, 1e9)});
  }
  const Array narrow =
      on_host(quantize(on_device({probes.data(), "f64", {std::ssize(probes)}}), {"f16"}));
  const auto bits = narrow.reinterpreted("u16", narrow.shape()).values<std::uint16_t>();
  for (std::size_t i = 0; i < probes.size(); ++i) {
    ASSERT_EQ(bits[i], std::bit_cast<std::uint16_t>(static_cast<Half>(probes[i]))) << probes[i];
  }
}

TEST(Operations, AnInverseRealFftIgnoresWhatNoRealSignalHas) {
  const Tensor spectrum({2, 3},
                        [](const Shape& at) { return Number(at[1] == 0, at[1] == 1 ? 0 : 5); });
  EXPECT_THAT(
      Tensor(fft(to_array(spectrum, "cf32", Space::cuda), {.axes = {1}, .real_output = true}))
          .values,
      testing::Each(1.0));
}

TEST(Operations, DetectionAndReductionInOnePlanMatchTheirDefinitions) {
  for_all_cases([](Random& random) {
    Shape shape = random_shape(random, 2);
    const int pol_axis = pick(random, 0, 1) == 0 ? shape.rank() - 1 : any_axis(random, shape);
    shape[pol_axis] = 2;
    const int axis =
        (pol_axis + static_cast<int>(pick(random, 1, shape.rank() - 1))) % shape.rank();
    const Index factor = pick(random, 0, 1) == 0 ? shape[axis] : std::gcd(shape[axis], 12);
    const auto mode = pick_one<std::string>(random, {"scalar", "stokes_i", "stokes", "jones"});
    const std::string op = mode == "jones" || pick(random, 0, 3) > 0 ? "sum" : "max";
    const Case test(random, {"ci8", "cf32"}, shape);
    const Array in = to_array(test.input, test.dtype, Space::cuda);
    Plan plan(in);
    extend(plan, DetectOptions{mode, pol_axis});
    extend(plan, ReduceOptions{axis, factor, op});
    const Tensor expected =
        reference::reduce(reference::detect(test.input, mode, pol_axis), axis, factor, op);
    return difference(Tensor(Operation(std::move(plan))(in)), expected, 2e-5);
  });
}

TEST(Operations, InputAndOutputMayOverlap) {
  Random random(1);
  const Tensor values = random_tensor(random, "f32", {300, 300});
  const Array square = to_array(values, "f32", Space::cuda);
  transpose(square, square, {});
  EXPECT_EQ(difference(Tensor(square), reference::transpose(values, {1, 0})), "");
}

TEST(Operations, TheOutputChoosesTypeAndLength) {
  const Array impulse("cf32", {3});
  impulse.at<std::complex<float>>({0}) = 2;
  const Array odd("f64", {5});
  fft(impulse, odd, {.axes = {0}});
  EXPECT_THAT(odd.values<double>(), testing::Each(2.0));
  EXPECT_EQ(copy(odd, Space::cuda).space(), Space::cuda);
  EXPECT_EQ(reduce(Array("f32", {0, 4}), {.axis = 1}).shape(), Shape({0, 1}));
}

TEST(Operations, RefuseWhatMakesNoSense) {
  const Array real("f32", {4, 6});
  const Array complex("cf32", {4, 3});
  EXPECT_ERROR(fft(real, {.axes = {1}, .apply_fftshift = true}), "no sense for real data");
  EXPECT_ERROR(fft(complex, {.axes = {1}, .real_output = true, .apply_fftshift = true}),
               "no sense for real data");
  EXPECT_ERROR(fft(real, {.axes = {1}, .inverse = true}), "needs complex input");
  EXPECT_ERROR(fft(complex, {.axes = {1, -1}}), "listed twice");
  EXPECT_ERROR(fft(complex, FftOptions{}), "1 to 3 axes");
  EXPECT_ERROR(detect(complex, {"stokes", 1}), "needs 1 or 2 polarisations");
  EXPECT_ERROR(detect(complex, {"power"}), "no mode 'power'");
  EXPECT_ERROR(reduce(real, {1, 4}), "4 does not divide the length 6");
  EXPECT_ERROR(reduce(complex, {.op = "max"}), "use pwrmax");
  EXPECT_ERROR(reduce(real, {.axis = 2}), "no axis 2");
  EXPECT_ERROR(slice(real, {1, 2, 9}), "2:9 is not a part");
  EXPECT_ERROR(transpose(real, {{0, 0}}), "each of the 2 axes once");
  EXPECT_ERROR(unpack(real, UnpackOptions{}), "only integers");
  EXPECT_ERROR(unpack(Array("i4", {4}), {"u8"}), "u8 cannot hold every value of i4");
  EXPECT_ERROR(quantize(real, {"ci8"}), "is real");
  EXPECT_ERROR(copy(real, complex), "the output is cf32 [4, 3], but must be f32 [4, 6]");
  EXPECT_ERROR(copy(real, real.read_only()), "read-only");
}

}  // namespace
}  // namespace bifrost::test
