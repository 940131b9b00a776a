#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/sky.hpp>

namespace bifrost::test {
namespace {

TEST(FoldProperties, SubintegrationsMatchADirectFold) {
  for_random_cases([](Random& random) {
    const TestBand band{pick(random, 1, 5), 1400, pick_one<double>(random, {30, -30}),
                        Rational(1, 1000)};
    const Index ntime = pick(random, 1, 900);
    const Index subint = pick(random, 1 + ntime / 5, ntime + 9);
    const Index nbin = pick(random, 2, 12);
    // Roots, so that no sample lies on the edge of a bin.
    const double period = std::sqrt(static_cast<double>(pick(random, 5, 90'000)) + 0.1) / 1000;
    const double pdot = pick_one<double>(random, {0, 1e-9});
    const double dm = static_cast<double>(pick(random, 0, 300));
    Sequence input{
        {"f32", {band.time_axis(), {"pol", 2}, band.freq_axis()}, "", {}, pick(random, 1, ntime)},
        random_tensor(random, "f32", {ntime, 2, band.nchan})};
    const Index lost = pick(random, 0, ntime - 1);
    input.gaps = {{{{lost, 1, 0}, {pick(random, 1, ntime - lost), 1, 1}}, 0.25}};
    input.data.values.at(pick(random, 0, input.data.shape.product() - 1)) = NAN;
    const Tensor missing = input.missing();

    const Shape shape{(ntime + subint - 1) / subint, 2, band.nchan, nbin};
    std::vector<double> sums(shape.product());
    std::vector<double> counts(shape.product());
    for (Index i = 0; i < input.data.shape.product(); ++i) {
      const Index time = i / (2 * band.nchan);
      const long double seconds =
          5000 + (static_cast<long double>(time) + 0.5 - band.delay(dm, i % band.nchan)) / 1000;
      const long double turns = seconds / period - pdot * seconds * seconds / (2 * period * period);
      const Index cell = (time / subint * 2 * band.nchan + i % (2 * band.nchan)) * nbin +
                         static_cast<Index>((turns - std::floor(turns)) * nbin);
      if (missing.values[i] != 0.0 || std::isnan(input.data.values[i].real())) continue;
      sums[cell] += input.data.values[i].real();
      ++counts[cell];
    }
    const CapturedLog quiet;
    const Sequence result = run_chain(input, [&](BlockChainer& chain) {
      chain.blocks.fold({.period_s = period,
                         .pdot = pdot,
                         .epoch = "2023-11-14T20:50:00",
                         .dm = dm,
                         .nbin = nbin,
                         .subint_s = static_cast<double>(subint) / 1000,
                         .refine = false});
    });
    if (result.header.axis("time").scale != Scale{TestBand::start, Rational(subint, 1000)})
      return std::string("wrong times");
    Index cell = 0;
    const Tensor means(shape, [&](const Shape&) {
      return ++cell, sums[cell - 1] / std::max(1.0, counts[cell - 1]);
    });
    cell = 0;
    return difference(result.data, means, 1e-6) +
           difference(result.missing(), {shape, [&](const Shape&) { return counts[cell++] == 0; }});
  });
}

TEST(Fold, APeriodIsRefinedOnlyIfItIsOff) {
  constexpr double period = 0.05317;
  Random random(7);
  std::normal_distribution<double> normal;
  const TestBand band{3};
  const auto result_for = [&](double height, double given) {
    const Sequence input = band.spectra(20'000, [&](Index time, Index channel) {
      const double turns =
          (static_cast<double>(time) + 0.5 - band.delay(400, channel)) / 1000 / period;
      return 10.0 * static_cast<double>(channel) + normal(random) +
             height * std::exp(-std::pow((turns - std::floor(turns) - 0.3) / 0.04, 2));
    });
    FoldResult result;
    run_chain(input, [&](BlockChainer& chain) {
      chain.blocks.fold({.period_s = given, .dm = 400, .on_result = [&](const FoldResult& whole) {
                           result = whole;
                         }});
    });
    return result;
  };
  const FoldResult right = result_for(2, period);
  EXPECT_DOUBLE_EQ(right.period_s, period);
  EXPECT_EQ(right.profile.size(), 32);
  // That of a matched filter, of which a boxcar gets 94% and the mean takes a little.
  const double ideal = 2 * std::sqrt(3 * right.duration_s * 1000 * 0.04 * std::sqrt(M_PI / 2));
  EXPECT_NEAR(right.snr, 0.87 * ideal, 0.12 * ideal);

  const FoldResult wrong = result_for(2, period * 1.01);
  EXPECT_TRUE(wrong.refined);
  EXPECT_NEAR(wrong.period_s, period, 0.02 * period * period / wrong.duration_s);
  EXPECT_NEAR(wrong.snr, right.snr, 0.2 * right.snr);
  for (const FoldResult& result : {right, wrong}) EXPECT_NEAR(result.peak_phase, 0.3, 0.015);

  const FoldResult nothing = result_for(0, period);
  EXPECT_FALSE(nothing.refined);
  EXPECT_LT(nothing.snr, 5);
}

TEST(Fold, ItSaysWhatIsWrong) {
  const auto run = [](const FoldOptions& options) {
    run_chain(TestBand().spectra(50, [](Index, Index) { return 1; }),
              [&](BlockChainer& chain) { chain.blocks.fold(options); });
  };
  EXPECT_ERROR(run({}), "either a period or polycos");
  EXPECT_ERROR(run({.period_s = 0.001}), "must be at least two samples");
  EXPECT_ERROR(run({.period_s = 0.01, .epoch = "noon"}), "the epoch");
  const CapturedLog log;
  run({.period_s = 1});
  EXPECT_THAT(log.text(), testing::HasSubstr("the data last 0.05 s, less than a period"));
}

}  // namespace
}  // namespace bifrost::test
