#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <numbers>

namespace bifrost::test {
namespace {

constexpr double tick_s = 1e-3;

// [time, freq, station, pol], with some boxes lost.
Sequence lossy_voltages(Random& random, DType dtype, const Shape& shape) {
  Sequence input{{.dtype = dtype,
                  .axes = {{"time", streamed, Scale{1'700'000'000, tick_s}, "s"},
                           {"freq", shape[1], Scale{60, 0.025}, "MHz"},
                           {"station", shape[2]},
                           {"pol", shape[3]}},
                  .gulp_nframe = pick(random, 1, 50)},
                 random_tensor(random, dtype, shape)};
  // Each has frames of its own, or else stations of its own, so that none overlap.
  const int apart = random() % 2 == 0 ? 0 : 2;
  for (Index first = 0; first < shape[apart] && input.gaps.size() < 4 && random() % 4 != 0;) {
    Box box = Box::whole(shape);
    for (int axis = 0; axis < 4; ++axis) {
      const Index begin = pick(random, axis == apart ? first : 0, shape[axis] - 1);
      box = box.with(axis, begin, pick(random, 1, shape[axis] - begin));
    }
    input.gaps.push_back({box});
    first = box.end(apart);
  }
  const Tensor lost = input.missing();
  input.data = Tensor(shape, [&](const Shape& at) { return input.data[at] * (1.0 - lost[at]); });
  return input;
}

Shape any_shape(Random& random, Index nframe) {
  return {nframe, pick(random, 1, 3), pick(random, 1, 6), pick(random, 1, 2)};
}

std::string compare(const Sequence& actual, const Tensor& values, const Tensor& missing,
                    double tolerance, double share_tolerance = 1e-6) {
  const std::string fault = difference(actual.data, values, tolerance);
  return fault.empty() ? difference(actual.missing(), missing, share_tolerance)
                       : "values: " + fault;
}

void for_each_case(const std::function<std::string(Random&)>& property) {
  for_each_instruction_set([&] {
    for_random_cases([&](Random& random) { return random() % 4 == 0 ? property(random) : ""; });
  });
}

TEST(AntennaProperties, CorrelateSumsExactlyAndWeighsByValidPairs) {
  for_each_case([](Random& random) {
    const Index length = random() % 8 == 0 ? pick(random, 1025, 1100) : pick(random, 1, 40);
    const Shape shape =
        any_shape(random, length * pick(random, 1, 3) + pick(random, 0, length - 1));
    const Sequence input = lossy_voltages(random, pick_one<DType>(random, {"ci8", "ci4"}), shape);
    const Tensor lost = input.missing();
    const auto over_pairs = [&](const auto& term) {
      return Tensor({shape[0] / length, shape[1], shape[2], shape[3], shape[2], shape[3]},
                    [&](const Shape& at) {
                      Number sum;
                      for (Index t = at[0] * length; t < (at[0] + 1) * length; ++t)
                        sum += term(Shape{t, at[1], at[2], at[3]}, Shape{t, at[1], at[4], at[5]});
                      return sum;
                    });
    };
    const bool is_transposed = random() % 2 == 0;
    const Sequence output = run_chain(input, [&](BlockChainer& chain) {
      if (is_transposed) chain.blocks.transpose({"time", "pol", "station", "freq"});
      chain.blocks.correlate({length, "cf64"});
    });
    EXPECT_EQ(output.header.axes[0].scale, (Scale{1'700'000'000, Rational(length, 1000)}));
    return compare(output, over_pairs([&](const Shape& i, const Shape& j) {
                     return std::pair(i[2], i[3]) < std::pair(j[2], j[3])
                                ? 0
                                : std::conj(input.data[i]) * input.data[j];
                   }),
                   over_pairs([&](const Shape& i, const Shape& j) {
                     return std::max(lost[i].real(), lost[j].real()) / static_cast<double>(length);
                   }),
                   0);
  });
}

TEST(AntennaProperties, StorageAndBackKeepsTheWholeMatrixAndItsWeights) {
  for_each_case([](Random& random) {
    Sequence input = lossy_voltages(random, "ci8", any_shape(random, 20));
    // Stokes parameters mix the polarisations, whose losses cannot then be told apart.
    for (Gap& gap : input.gaps) gap.box = gap.box.with(3, 0, input.data.shape[3]);
    const auto through = [&](const std::vector<std::string>& formats) {
      return run_chain(input, [&](BlockChainer& chain) {
        chain.blocks.correlate({10});
        for (const std::string& format : formats) chain.blocks.convert_visibilities(format);
      });
    };
    const Sequence lower = through({});
    const Tensor whole(lower.data.shape, [&](const Shape& at) {
      return std::pair(at[2], at[3]) < std::pair(at[4], at[5])
                 ? std::conj(lower.data[{at[0], at[1], at[4], at[5], at[2], at[3]}])
                 : lower.data[at];
    });
    return compare(through({"matrix"}), whole, lower.missing(), 0) +
           compare(through({"storage", "matrix"}), whole, lower.missing(), 0);
  });
}

TEST(AntennaProperties, BeamsAreWeightedSumsAndLoseWhatTheirStationsDo) {
  for_each_case([](Random& random) {
    const Shape shape = any_shape(random, pick(random, 1, 600));
    const Sequence input = lossy_voltages(random, pick_one<DType>(random, {"ci8", "ci4"}), shape);
    const Tensor lost = input.missing();
    const Tensor weights =
        random_tensor(random, "ci2",
                      {pick(random, 1, 5), pick_one<Index>(random, {1, shape[1]}), shape[2],
                       pick_one<Index>(random, {1, shape[3]})});
    const Shape beams = input.data.shape_with(2, weights.shape[0]);
    const auto over_stations = [&](const Shape& at, const auto& term) {
      Number sum;
      for (Index station = 0; station < shape[2]; ++station)
        sum += term(weights[{at[2], at[1] % weights.shape[1], station, at[3] % weights.shape[3]}],
                    Shape{at[0], at[1], station, at[3]});
      return sum;
    };
    const Tensor missing(beams, [&](const Shape& at) {
      const Number power =
          over_stations(at, [](Number weight, const Shape&) { return std::norm(weight); });
      const Number part = over_stations(
          at, [&](Number weight, const Shape& from) { return std::norm(weight) * lost[from]; });
      return power == 0.0 ? 0 : part / power;
    });
    return compare(
        run_chain(input,
                  [&](BlockChainer& chain) { chain.blocks.beamform({to_array(weights, "cf32")}); }),
        Tensor(beams,
               [&](const Shape& at) {
                 return over_stations(at, [&](Number weight, const Shape& from) {
                   return weight * input.data[from];
                 });
               }),
        // Shares that are within 1% are joined, first across channels and then across beams.
        missing, 1e-6, 0.02);
  });
}

TEST(AntennaProperties, CorrectMovesEachInputAndItsGaps) {
  for_each_case([](Random& random) {
    constexpr Index reach = 3;
    const Shape shape = any_shape(random, pick(random, 2 * reach + 1, 90));
    Sequence input = lossy_voltages(random, pick_one<DType>(random, {"ci8", "ci4"}), shape);
    input.header.sideband = random() % 2 == 0 ? 1 : -1;
    const Tensor lost = input.missing();
    const Tensor delays({shape[2], shape[3]}, [&](const Shape&) {
      return static_cast<double>(pick(random, -3300, 3300)) * 1.0001e-6 + 3e-9;
    });
    const Tensor gains = random_tensor(random, "ci4", {shape[1], shape[2], shape[3]});
    const Tensor phases = random_tensor(random, "i4", {shape[2]});
    const auto source = [&](const Shape& at) {
      return Shape{at[0] + reach + std::lround(delays[{at[2], at[3]}].real() / tick_s), at[1],
                   at[2], at[3]};
    };
    const Shape kept = input.data.shape_with(0, shape[0] - 2 * reach);
    const Sequence output = run_chain(input, [&](BlockChainer& chain) {
      chain.blocks.correct({to_array(delays, "f64"), to_array(phases, "f32"),
                            to_array(gains, "cf32"), reach * tick_s});
    });
    EXPECT_EQ(output.header.axes[0].scale, (Scale{1'700'000'000 + Rational(reach, 1000), tick_s}));
    return compare(output,
                   Tensor(kept,
                          [&](const Shape& at) {
                            const double hz =
                                input.header.sideband * (60e6 + 25e3 * static_cast<double>(at[1]));
                            const Number angle = phases[{at[2]}] +
                                                 2 * std::numbers::pi * hz * delays[{at[2], at[3]}];
                            return input.data[source(at)] * gains[{at[1], at[2], at[3]}] *
                                   std::polar(1.0, angle.real());
                          }),
                   Tensor(kept, [&](const Shape& at) { return lost[source(at)]; }), 1e-5);
  });
}

TEST(AntennaProperties, FirCarriesItsPastAcrossGulps) {
  for_each_case([](Random& random) {
    const Shape shape = any_shape(random, pick(random, 1, 120));
    const Sequence input = lossy_voltages(
        random,
        is_emulated() ? "ci8" : pick_one<DType>(random, {"ci8", "ci4", "i16", "f32", "cf64"}),
        shape);
    const Tensor lost = input.missing();
    const Index ntap = pick(random, 1, 20);
    const Index decim = pick(random, 1, 5);
    const Tensor coeffs = random_tensor(
        random, "i8",
        {ntap, pick_one<Index>(random, {1, shape[1]}), pick_one<Index>(random, {1, shape[2]}), 1});
    const auto filtered = [&](const Tensor& series, const auto& coefficient) {
      return Tensor(series.shape_with(0, (shape[0] + decim - 1) / decim), [&](const Shape& at) {
        Number sum;
        for (Index c = std::max<Index>(0, ntap - 1 - at[0] * decim); c < ntap; ++c)
          sum += coefficient(Shape{c, at[1] % coeffs.shape[1], at[2] % coeffs.shape[2], 0}) *
                 series.at(at, 0, at[0] * decim - (ntap - 1) + c);
        return sum;
      });
    };
    return compare(
        run_chain(input,
                  [&](BlockChainer& chain) { chain.blocks.fir({to_array(coeffs, "f64"), decim}); }),
        filtered(input.data, [&](const Shape& at) { return coeffs[at]; }),
        filtered(lost, [&](const Shape&) { return 1 / static_cast<double>(ntap); }), 1e-7);
  });
}

// The mean over baselines and channels, summed directly.
Tensor direct_image(const Sequence& matrices, const Antennas& antennas, const Header& image,
                    double nsample) {
  const Tensor lost = matrices.missing();
  const Shape& shape = matrices.data.shape;
  return {image.shape(1), [&](const Shape& at) {
            const double m = image.axes[3].scale->at(at[3]).to_double();
            const double l = image.axes[4].scale->at(at[4]).to_double();
            if (l * l + m * m > 0.999) return 0.0;
            const std::array towards{l, m, std::sqrt(1 - l * l - m * m)};
            std::array<double, 2> sums{};
            std::array<double, 2> counts{};
            for (Index channel = 0; channel < shape[1]; ++channel) {
              const double rad_per_m = 2 * std::numbers::pi * image.sideband *
                                       (60e6 + 25e3 * static_cast<double>(channel)) / 299'792'458;
              for (Index i = 0; i < shape[2]; ++i) {
                for (Index j = 0; j < i; ++j) {
                  double path = 0;
                  for (int axis = 0; axis < 3; ++axis)
                    path +=
                        (antennas.positions[i][axis] - antennas.positions[j][axis]) * towards[axis];
                  for (Index pol = 0; pol < shape[3]; ++pol) {
                    const Shape entry{0, channel, i, pol, j, pol};
                    sums[pol] += (matrices.data[entry] * std::polar(1.0, rad_per_m * path)).real();
                    counts[pol] += 1 - lost[entry].real();
                  }
                }
              }
            }
            return (sums[0] / counts[0] + sums[1] / counts[1]) / nsample;
          }};
}

TEST(Antennas, AnImageIsTheDirectSumOverValidBaselines) {
  Random random(5);
  for (const auto& [height, fov_deg, sideband] :
       {std::tuple{0.0, 180.0, 1}, {0.3, 180.0, -1}, {1.0, 40.0, 1}}) {
    Antennas antennas;
    for (int i = 0; i < 6; ++i) {
      const auto any = [&] { return static_cast<double>(pick(random, -1000, 1000)) / 100; };
      antennas.positions.push_back({any(), any(), height * any()});
    }
    Sequence input = lossy_voltages(random, "ci8", {8, 3, 6, 2});
    input.header.sideband = sideband;
    input.gaps = {{{{2, 1, 3, 0}, {4, 2, 2, 1}}}};
    const Sequence matrices =
        run_chain(input, [](BlockChainer& chain) { chain.blocks.correlate({8}); });
    for_each_instruction_set([&, fov_deg = fov_deg] {
      const Sequence image = run_chain(
          matrices, [&](BlockChainer& chain) { chain.blocks.image({antennas, 32, fov_deg}); });
      const Tensor expected = direct_image(matrices, antennas, image.header, 8);
      EXPECT_EQ(std::isnan(image.data.values[0].real()), fov_deg == 180);
      const Tensor seen(expected.shape,
                        [&](const Shape& at) { return expected[at] == 0.0 ? 0 : image.data[at]; });
      EXPECT_EQ(difference(seen, expected, 1e-3), "");
      // 9 of 15 baselines lose half the time in 2 of 3 channels, and one of two polarisations.
      EXPECT_NEAR(image.missing().values[0].real(), 0.1, 1e-9);
    });
  }
}

TEST(Antennas, NeitherLossesNorLaterSumsChangeASourcesStokesParameters) {
  Random random(1);
  Sequence input = lossy_voltages(random, "ci8", {8, 2, 4, 2});
  // Both orders of a baseline occur, and the zenith has one phase at any height.
  const Antennas antennas{{{0, 0, 1e-6}, {5, 0, 0}, {0, 7, 2e-6}, {-4, -3, 0}}};
  const auto at_zenith = [&](const Box& lost) {
    input.gaps = {{lost}};
    const Tensor missing = input.missing();
    input.data = Tensor(missing.shape, [&](const Shape& at) {
      return (1.0 - missing[at]) * (at[3] == 0 ? Number(4) : Number(2, -1));
    });
    const Sequence image = run_chain(input, [&](BlockChainer& chain) {
      chain.blocks.correlate({2});
      chain.blocks.accumulate(4);
      chain.blocks.reduce({"freq", 2});
      chain.blocks.image({.antennas = antennas, .npix = 32, .stokes = "IQUV"});
    });
    return Tensor({4}, [&](const Shape& at) { return image.data[{0, at[0], 0, 16, 16}]; });
  };
  const auto stokes = [](std::array<double, 4> values) {
    return Tensor({4}, [&](const Shape& at) { return values[at[0]]; });
  };
  EXPECT_EQ(difference(at_zenith({{1, 0, 1, 0}, {6, 2, 1, 1}}), stokes({21, 11, 16, 8}), 1e-3), "");
  EXPECT_EQ(difference(at_zenith({{0, 0, 0, 0}, {8, 2, 4, 1}}), stokes({10, 0, 0, 0}), 1e-3), "");
}

TEST(Antennas, CircularFeedsAreNotTakenForLinearOnes) {
  Random random(1);
  Sequence input = lossy_voltages(random, "ci8", {8, 1, 2, 2});
  input.header.axes[3].names = {"R", "L"};
  const Sequence stored = run_chain(input, [](BlockChainer& chain) {
    chain.blocks.correlate({8});
    chain.blocks.convert_visibilities("storage");
  });
  EXPECT_EQ(stored.header.axes[3].names[1], "AA-BB");
  const Sequence matrix =
      run_chain(stored, [](BlockChainer& chain) { chain.blocks.convert_visibilities("matrix"); });
  EXPECT_EQ(matrix.header.axes[5].names, input.header.axes[3].names);
  const ImageOptions options{.antennas = {{{0, 0, 0}, {5, 0, 0}}}, .stokes = "IQUV"};
  EXPECT_ERROR(run_chain(matrix, [&](BlockChainer& chain) { chain.blocks.image(options); }),
               "but they are R, L");
}

TEST(Antennas, WhatDoesNotFitIsRefusedBeforeDataFlow) {
  Random random(1);
  const Sequence input = lossy_voltages(random, "ci8", {8, 3, 4, 2});
  const Antennas three{{{0, 0, 0}, {5, 0, 0}, {0, 7, 0}}};
  const auto refusal = [&](const std::function<void(BlockChainer::Blocks&)>& build) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    chain.source(input.header, [](WriteGulp&) -> Index { throw Error("data flowed"); });
    build(chain.blocks);
    return error_of([&] { pipeline.run(); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(
      refusal([](auto& blocks) { blocks.beamform({Array("cf32", {7, 5})}); }),
      HasSubstr(
          "the weights are [7, 5], but ci8 [time, freq=3, station=4, pol=2] needs [nbeam, 4]"));
  EXPECT_THAT(
      refusal([&](auto& blocks) { blocks.beamform({.antennas = three, .azel = {{0, 90}}}); }),
      HasSubstr("positions are [3, 3], but ci8 [time, freq=3, station=4, pol=2] needs [4, 3]"));
  EXPECT_THAT(refusal([](auto& blocks) { blocks.correct({.gains = Array("f32", {4, 3})}); }),
              HasSubstr("gains is [4, 3], but ci8 [time, freq=3, station=4, pol=2] needs one "
                        "number, [4] or [4, 2] or [3, 4, 2]"));
  EXPECT_THAT(refusal([](auto& blocks) { blocks.fir({Array("f32", {9, 3, 5, 2})}); }),
              HasSubstr("[9, 3, 5, 2], but frames of [3, 4, 2]"));
  EXPECT_THAT(refusal([&](auto& blocks) { blocks.image({three}); }),
              HasSubstr("as correlate gives them"));
  EXPECT_THAT(refusal([&](auto& blocks) {
                blocks.correlate({4});
                blocks.image({three});
              }),
              HasSubstr("positions are [3, 3], but cf32 [time, freq=3, station_i=4"));
}

}  // namespace
}  // namespace bifrost::test
