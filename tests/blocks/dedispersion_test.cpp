#include <bifrost/core/ops/delay/delay_sums.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/sky.hpp>
#include <numbers>

namespace bifrost::test {
namespace {

using Series = std::vector<double>;

// The transform level by level, as the original defines it. Its input is [rising channel][time],
// and its result [delay][time at the lowest channel].
std::vector<Series> plain_fdmt(const std::vector<Series>& channels, const Series& mhz, Index ndelay,
                               double exponent) {
  struct Subband {
    std::size_t low;
    std::size_t high;
    std::function<Series(Index)> row;
  };
  const auto spread = [&](std::size_t a, std::size_t b) {
    return std::pow(mhz[a], exponent) - std::pow(mhz[b], exponent);
  };
  const auto merged = [&](const Subband& lower, const Subband& upper) {
    return Subband{
        lower.low, upper.high, [=](Index delay) {
          const auto part = [&](std::size_t channel) -> Index {
            return std::lround(static_cast<double>(delay) *
                               (spread(lower.low, channel) / spread(lower.low, upper.high)));
          };
          const Index b = part(upper.low);
          const double last = std::ceil(spread(upper.low, upper.high) / spread(0, mhz.size() - 1) *
                                        static_cast<double>(ndelay - 1));
          Series sum = lower.row(part(lower.high));
          const Series late =
              upper.row(static_cast<double>(delay - b) > last ? delay - b - 1 : delay - b);
          for (Index t = b; t < std::ssize(sum); ++t) sum[t] += late[t - b];
          return sum;
        }};
  };
  std::vector<Subband> level;
  for (std::size_t c = 0; c < channels.size(); ++c)
    level.push_back({c, c, [&, c](Index) { return channels[c]; }});
  for (bool spares_highest = true; level.size() > 1; spares_highest = !spares_highest) {
    std::vector<Subband> next;
    std::size_t i = 0;
    if (level.size() % 2 == 1 && !spares_highest) next.push_back(level[i++]);
    for (; i + 1 < level.size(); i += 2) next.push_back(merged(level[i], level[i + 1]));
    if (i < level.size()) next.push_back(level[i]);
    level = next;
  }
  std::vector<Series> rows(ndelay);
  for (Index delay = 0; delay < ndelay; ++delay) rows[delay] = level[0].row(delay);
  return rows;
}

// For [freq, time]. The result is [delay, time at the highest channel].
Tensor expected_fdmt(const Tensor& in, const TestBand& band, Index ndelay, double exponent,
                     bool negative) {
  const Index ntime = in.shape[1];
  std::vector<Series> channels(band.nchan, Series(ntime));
  Series mhz(band.nchan);
  for (Index c = 0; c < band.nchan; ++c) {
    const Index source = band.step_mhz > 0 ? c : band.nchan - 1 - c;
    mhz[c] = band.mhz(source);
    for (Index t = 0; t < ntime; ++t)
      channels[c][t] = in[{source, negative ? ntime - 1 - t : t}].real();
  }
  const std::vector<Series> rows = plain_fdmt(channels, mhz, ndelay, exponent);
  return {{ndelay, ntime - ndelay}, [&](const Shape& at) {
            return rows[at[0]][at[0] + (negative ? ntime - 1 - ndelay - at[1] : at[1])];
          }};
}

Tensor flipped(const Tensor& tensor) {
  return {{tensor.shape[1], tensor.shape[0]},
          [&](const Shape& at) { return tensor[{at[1], at[0]}]; }};
}

TEST(FdmtProperties, TheBlockMatchesTheDefinitionAtAnyGulpSize) {
  for_random_cases([](Random& random) {
    // Samples so slow that the block takes the gulps as they come.
    const TestBand band{pick(random, 2, pick_one<Index>(random, {9, 40, 90})), 400,
                        pick_one<double>(random, {3, -3, 0.01}), 1};
    const Index ndelay = pick(random, 1, 60);
    const Index ntime = ndelay + pick(random, 1, pick_one<Index>(random, {20, 1200}));
    const FdmtOptions options{.max_delay = ndelay,
                              .exponent = pick_one<double>(random, {-2, -2, -4.4, 1}),
                              .negative_delays = pick(random, 0, 2) == 0};
    const DType dtype = pick_one<DType>(random, {"f32", "u8"});
    const Tensor data = random_tensor(random, dtype, {band.nchan, ntime});
    const bool time_first = pick(random, 0, 1) == 0;
    Sequence input{{dtype, {band.freq_axis(), band.time_axis()}},
                   time_first ? flipped(data) : data};
    if (time_first) std::ranges::reverse(input.header.axes);
    input.header.gulp_nframe = pick(random, 1 + ntime / (40), ntime);
    const Tensor result =
        run_chain(input, [&](BlockChainer& chain) { chain.blocks.fdmt(options); }).data;
    return difference(time_first ? flipped(result) : result,
                      expected_fdmt(data, band, ndelay, options.exponent, options.negative_delays));
  });
}

TEST(Fdmt, LargeShapesThatPassTheCacheMatchTheDefinition) {
  if (is_emulated()) GTEST_SKIP() << "only a CPU passes its cache";
  constexpr Index ndelay = 350;
  const TestBand band{21, 400, 9};
  Random random(1);
  const Tensor data = random_tensor(random, "f32", {band.nchan, 13'001});
  const Tensor expected = expected_fdmt(data, band, ndelay, -2, false);
  const Array in = to_array(data, "f32");
  const Array out("f32", expected.shape);
  for_each_instruction_set([&] {
    detail::DelaySums sums(
        std::make_shared<const detail::DelayPlan>(detail::fdmt_graph({.nchan = band.nchan,
                                                                      .first_freq = 400,
                                                                      .freq_step = 9,
                                                                      .rows = {0, ndelay},
                                                                      .latency = ndelay}),
                                                  Space::system, 4096));
    sums.push(in, out, WorkerPool::shared());
    EXPECT_EQ(difference(Tensor(out), expected), "");
  });
}

TEST(Fdmt, ItsHeaderGivesThePulsesDmAndTime) {
  for (const double dm : {61.0, -61.0}) {
    for (const TestBand& band : {TestBand{37, 1500, -8}, TestBand{37, 1212, 8}}) {
      const Sequence input = band.spectra(300, [&](Index time, Index channel) {
        return std::exp(
            -std::pow((static_cast<double>(time) - 150 - band.delay(dm, channel)) / 1.5, 2));
      });
      const Sequence result = run_chain(input, [&](BlockChainer& chain) {
        chain.blocks.fdmt({.max_dm = 80, .negative_delays = dm < 0});
      });
      const Axis& trials = result.header.axis("dispersion");
      const double step = trials.scale->step.to_double();
      EXPECT_NEAR(band.sweep(step), dm < 0 ? -1 : 1, 1e-9);
      EXPECT_NEAR(std::abs(trials.scale->at(trials.length - 1).to_double()),
                  80 + std::abs(step) / 2, std::abs(step) / 2);
      const auto peak = std::ranges::max_element(result.data.values, {},
                                                 [](Number value) { return value.real(); });
      const Index place = peak - result.data.values.begin();
      EXPECT_GT(peak->real(), 0.9 * 37);
      EXPECT_NEAR(trials.scale->at(place % trials.length).to_double(), dm, std::abs(step));
      EXPECT_EQ(result.header.axis("time").scale->at(place / trials.length),
                TestBand::start + Rational(150, 1000));
      EXPECT_EQ(result.header.keys.at("ref_freq_mhz"), Value(1500.0));
    }
  }
}

TEST(Fdmt, EachBeamHasItsOwnStateAndItsOwnGaps) {
  const TestBand band{6, 400, 20, 1};
  Random random(2);
  Sequence input{{"f32", {{"beam", 2}, band.freq_axis(), band.time_axis()}, "", {}, 7},
                 random_tensor(random, "f32", {2, 6, 60})};
  input.gaps = {{{{1, 0, 30}, {1, 3, 2}}}};
  const Sequence result =
      run_chain(input, [](BlockChainer& chain) { chain.blocks.fdmt({.max_diagonal = 1.5}); });
  const auto beam_of = [](const Tensor& all, Index beam) {
    return Tensor({all.shape[1], all.shape[2]},
                  [&](const Shape& at) { return all[{beam, at[0], at[1]}]; });
  };
  EXPECT_EQ(difference(beam_of(result.data, 0),
                       expected_fdmt(beam_of(input.data, 0), band, 9, -2, false)),
            "");
  const Tensor expected({2, 9, 51}, [](const Shape& at) {
    return at[0] == 1 && at[2] >= 21 && at[2] < 32 ? 0.5 * 2 / 11 : 0;
  });
  EXPECT_EQ(difference(result.missing(), expected, 1e-9), "");
}

TEST(Fdmt, ItSaysWhatIsWrong) {
  const auto run = [](const TestBand& band, const FdmtOptions& options) {
    return run_chain(band.spectra(20, [](Index, Index) { return 1; }),
                     [&](BlockChainer& chain) { chain.blocks.fdmt(options); });
  };
  EXPECT_ERROR(run({}, {}), "exactly one of max_dm, max_delay and max_diagonal");
  EXPECT_ERROR(run({}, {.max_dm = 1, .max_delay = 1}), "but has 2");
  EXPECT_ERROR(run({}, {.max_dm = NAN}), "max_dm is nan");
  EXPECT_ERROR(run({}, {.max_dm = 1e9}), "lower the time resolution");
  EXPECT_ERROR(run({1}, {.max_delay = 4}), "is a time series");
  EXPECT_ERROR(run({4, 0, 1}, {.max_delay = 4}), "above 0 MHz");
  EXPECT_ERROR(run({4, 100, 0}, {.max_delay = 4}), "all 4 channels are at 100 MHz");
  const CapturedLog log;
  EXPECT_EQ(run({}, {.max_delay = 20}).data.shape, Shape({0, 20}));
  EXPECT_THAT(log.text(),
              testing::HasSubstr("the sweep takes 20 samples and the sequence has only 20"));
}

TEST(DedisperseProperties, ItMatchesADirectSum) {
  for_random_cases([](Random& random) {
    const TestBand band{pick(random, 1, 150), 900, pick_one<double>(random, {2, -2}), 1};
    const double sweep =
        static_cast<double>(pick(random, -50, pick_one<Index>(random, {30, 900}))) + 0.123;
    const DedisperseOptions options{band.nchan > 1 ? sweep / band.sweep(1) : 5,
                                    pick(random, 0, 1) == 0};
    const Index longest = band.nchan > 1 ? std::abs(std::lround(sweep)) : 0;
    const Index skipped = sweep < 0 ? longest : 0;
    const Index ntime = longest + pick(random, 1, 40);
    Sequence input{
        {"f32", {band.time_axis(), band.freq_axis()}, "", {}, pick(random, 1 + ntime / 5, ntime)},
        random_tensor(random, "f32", {ntime, band.nchan})};
    if (options.keep_channels) input.gaps = {{{{pick(random, 0, ntime - 1), 0}, {1, band.nchan}}}};
    const Tensor lost = input.missing();
    const auto moved = [&](const Tensor& tensor, Index time, Index channel) {
      return tensor[{skipped + time + std::lround(band.delay(options.dm, channel)), channel}];
    };
    const Sequence result =
        run_chain(input, [&](BlockChainer& chain) { chain.blocks.dedisperse(options); });
    if (result.header.axis("time").scale->offset != TestBand::start + skipped)
      return std::string("a wrong start");
    const Shape shape{ntime - longest, options.keep_channels ? band.nchan : 1};
    const Tensor expected(shape, [&](const Shape& at) {
      if (options.keep_channels)
        return moved(input.data, at[0], at[1]) * (1.0 - moved(lost, at[0], at[1]));
      Number sum;
      for (Index channel = 0; channel < band.nchan; ++channel)
        sum += moved(input.data, at[0], channel);
      return sum;
    });
    return difference(result.data, expected) +
           difference(result.missing(),
                      {shape, [&](const Shape& at) { return moved(lost, at[0], at[1]); }});
  });
}

TEST(Dedisperse, ASeriesIsWrittenWithItsDmAndTheFrequencyOfItsTimes) {
  const TemporaryFolder folder;
  run_chain(TestBand{16, 1260, 16}.spectra(100, [](Index, Index) { return 1; }),
            [&](BlockChainer& chain) {
              chain.blocks.dedisperse({.dm = 10, .keep_channels = true});
              chain.blocks.dedisperse({.dm = 30});
              chain.blocks.write_file({.filename = folder / "x.tim"});
            });
  const auto series = open_files({folder / "x.tim"});
  EXPECT_EQ(series->header().keys.at("refdm"), Value(30.0));
  EXPECT_EQ(series->header().axis("freq").scale->offset, 1500);
  EXPECT_EQ(series->nframe(), 100 - 8 - 15);
}

// A wave packet that is narrow in frequency arrives when its own frequency does.
TEST(CoherentDedisperse, PacketsAtAnyFrequencyLineUpWithTheChannelsCentre) {
  constexpr double dm = 2.5;
  constexpr double when = 3000.3;
  for (const int sideband : {1, -1}) {
    const TestBand band{2, 400, 2.0 * sideband, Rational(1, 2'000'000)};
    const auto cycles = [](Index pol) { return pol == 0 ? 0.3 : -0.25; };
    Sequence input{
        {"cf32", {band.time_axis(), {"pol", 2}, band.freq_axis()}, "", {}, 777, sideband},
        {{7000, 2, 2}, [&](const Shape& at) {
           const double centre = band.mhz(at[2]);
           const double delay =
               2e6 * 4148.808 * dm *
               (std::pow(centre + sideband * 2 * cycles(at[1]), -2) - std::pow(centre, -2));
           const auto time = static_cast<double>(at[0]);
           return Number(
               std::complex<float>(std::polar(std::exp(-std::pow((time - when - delay) / 60, 2)),
                                              2 * std::numbers::pi * cycles(at[1]) * time)));
         }}};
    input.gaps = {{{{6000, 0, 0}, {10, 1, 1}}}};
    const Sequence result =
        run_chain(input, [](BlockChainer& chain) { chain.blocks.coherent_dedisperse({dm}); });
    const double first =
        ((result.header.axis("time").scale->offset - TestBand::start) / band.step_s).to_double();
    EXPECT_EQ(result.data.shape[0], 7000 - 2 * std::lround(first));
    for (Index series = 0; series < 4; ++series) {
      double energy = 0;
      double moment = 0;
      double lost = 0;
      const Tensor missing = result.missing();
      for (Index t = 0; t < result.data.shape[0]; ++t) {
        const double power = std::norm(result.data[{t, series / 2, series % 2}]);
        energy += power;
        moment += power * (first + static_cast<double>(t));
        lost += missing[{t, series / 2, series % 2}].real();
      }
      EXPECT_NEAR(energy, 60 * std::sqrt(std::numbers::pi / 2), 1e-2);
      EXPECT_NEAR(moment / energy, when, 0.01);
      EXPECT_EQ(lost > 0, series == 0);
    }
  }
}

TEST(CoherentDedisperse, ItRefusesPowersAndBlocksOfSamples) {
  const auto dedisperse = [](BlockChainer& chain) { chain.blocks.coherent_dedisperse({10}); };
  EXPECT_ERROR(run_chain(TestBand().spectra(4, [](Index, Index) { return 1; }), dedisperse),
               "it needs complex voltages");
  const Sequence blocks{
      {"cf32", {TestBand().time_axis(), TestBand{2}.freq_axis(), {"fine_time", 4, Scale{}, "s"}}},
      {{1, 2, 4}, [](const Shape&) { return 1; }}};
  EXPECT_ERROR(run_chain(blocks, dedisperse), "more than one axis of time");
}

}  // namespace
}  // namespace bifrost::test
