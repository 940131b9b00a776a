#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/sky.hpp>

namespace bifrost::test {
namespace {

/// A boxcar in each channel, in samples.
struct Burst {
  Index begin;
  Index width;
  double sweep;
  double snr;
};

class Search : public testing::Test {
 protected:
  Sequence sky(Index nframe, const std::vector<Burst>& bursts) {
    std::normal_distribution<double> normal;
    return band.spectra(nframe, [&](Index time, Index channel) {
      double value = 100 + normal(random);
      for (const Burst& burst : bursts) {
        const Index place =
            time - burst.begin - std::lround(band.delay(burst.sweep / band.sweep(1), channel));
        if (place >= 0 && place < burst.width)
          value += burst.snr / std::sqrt(band.nchan * burst.width);
      }
      return value;
    });
  }

  // Three tiers, in order of time.
  std::vector<Candidate> found_in(const std::vector<Sequence>& sequences, const Scope& scope = {}) {
    std::vector<Candidate> found;
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    add_source(chain, sequences);
    chain.blocks.clean(cleaning, scope);
    chain.blocks.search(
        {.max_dm = 120 / band.sweep(1),
         .min_snr = 7,
         .max_delay = 32,
         .on_candidate = [&](const Candidate& candidate) { found.push_back(candidate); }},
        scope);
    pipeline.run();
    counters = status_of(pipeline, "search_0").counters;
    std::ranges::sort(found, {}, &Candidate::time);
    return found;
  }

  void expect_match(const std::vector<Candidate>& found, const std::vector<Burst>& bursts) const {
    ASSERT_EQ(found.size(), bursts.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      const auto width = static_cast<double>(bursts[i].width);
      EXPECT_NEAR(found[i].snr, bursts[i].snr, 2 + 0.2 * bursts[i].snr) << i;
      EXPECT_NEAR(band.sweep(found[i].dm), bursts[i].sweep, 1 + width / 2) << i;
      EXPECT_NEAR(found[i].time_s * 1000, static_cast<double>(bursts[i].begin) + width / 2,
                  0.6 + width / 2)
          << i;
      EXPECT_NEAR(found[i].width_s * 1000, width, width / 2) << i;
      EXPECT_EQ(found[i].ref_freq_mhz, 1500);
    }
  }

  TestBand band{24, 1500, -12};
  CleanOptions cleaning{.zero_dm = false};
  Random random{5};
  Value::Map counters;
};

TEST_F(Search, EachPulseIsOneCandidateInAnyTierAndAtAnyEdge) {
  const std::vector<Burst> bursts{{2, 2, 9, 14},       {400, 1, 0, 14},   {1015, 3, 20, 300},
                                  {1500, 6, 31.5, 40}, {2030, 8, 50, 14}, {2500, 16, 110, 200},
                                  {2900, 24, 5, 15},   {3290, 2, 6, 14}};
  const Sequence input = sky(3300, bursts);
  for_each_instruction_set([&] { expect_match(found_in({input}), bursts); });
}

TEST_F(Search, PulsesThatCrossOrFollowCloselyStayApart) {
  const std::vector<Burst> bursts{
      {500, 8, 115, 15}, {540, 2, 12, 20}, {900, 2, 25, 30}, {945, 2, 25, 12}};
  expect_match(found_in({sky(1400, bursts)}), bursts);
}

TEST_F(Search, TheGulpChangesNothingAndSequencesAreApart) {
  Sequence input = sky(1300, {{700, 4, 40, 15}});
  const std::vector<Candidate> expected = found_in({input});
  ASSERT_EQ(expected.size(), 1);
  input.header.gulp_nframe = 53;
  Sequence later = input;
  later.header.axes[0].scale->offset += 100;
  const std::vector<Candidate> found = found_in({input, later}, {.gulp_nframe = 11});
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].to_map(), expected[0].to_map());
  EXPECT_EQ(found[1].snr, expected[0].snr);
  EXPECT_EQ(found[1].time, expected[0].time + 100);
}

TEST_F(Search, LostDataNeitherMakePulsesNorChangeTheirSnr) {
  const std::vector<Burst> bursts{{2650, 2, 15, 20}};
  Sequence input = sky(3000, bursts);
  input.gaps = {{{{100, 0}, {2400, 24}}}, {{{2800, 0}, {100, 20}}}};
  expect_match(found_in({input}), bursts);
}

TEST_F(Search, ASpikeInOneChannelIsInterference) {
  Sequence input = sky(1200, {});
  input.data.values[600 * 24 + 9] += 500;
  cleaning.mask_sigma = 0;
  EXPECT_THAT(found_in({input}), testing::IsEmpty());
  EXPECT_GE(counters.at("interference").as_integer(), 1);
}

TEST_F(Search, ACandidateTriggersADumpOfItsSweep) {
  const TemporaryFolder folder;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  const Sequence input = sky(1500, {{300, 2, 20, 10}, {800, 2, 20, 30}});
  add_source(chain, {input});
  Dump& dump = chain.blocks.dump({.path = folder / "dumps", .format = "npy", .listen = false});
  chain.blocks.clean();
  std::string name;
  chain.blocks.search({.max_dm = 25,
                       .path = folder / "found",
                       .dump = &dump,
                       .dump_min_snr = 20,
                       .dump_margin_s = 0.01,
                       .on_candidate = [&](const Candidate& candidate) { name = candidate.name; }});
  pipeline.run();
  EXPECT_THAT(file_contents(folder / "found/candidates.csv"), testing::HasSubstr(name + ".png\n"));
  EXPECT_THAT(file_contents(folder / ("found/" + name + ".png")), testing::StartsWith("\x89PNG"));
  using Entries = std::filesystem::directory_iterator;
  EXPECT_EQ(std::distance(Entries(folder / "found"), {}), 3);
  EXPECT_EQ(std::distance(Entries(folder / "dumps"), {}), 2);

  const Value record = Value::from_json(file_contents(folder / ("dumps/" + name + ".json")));
  const Value::Map& file = record.as_map().at("files").as_list().at(0).as_map();
  EXPECT_NEAR((Rational::parse(file.at("start").as_text()) - TestBand::start).to_double(), 0.790,
              0.002);
  EXPECT_NEAR(file.at("nframe").as_number(), 2 + 20 + 20, 4);
}

TEST_F(Search, ItSaysWhatItNeeds) {
  const Sequence input = sky(10, {});
  EXPECT_ERROR(run_chain(input, [](BlockChainer& chain) { chain.blocks.search({}); }),
               "put clean before it");
  EXPECT_ERROR(run_chain(input,
                         [](BlockChainer& chain) {
                           chain.blocks.fdmt({.max_delay = 2});
                           chain.blocks.search({});
                         }),
               "it dedisperses by itself");
  EXPECT_ERROR(search_block({.min_snr = 2}), "min_snr is 2, but must be from 4");
}

}  // namespace
}  // namespace bifrost::test
