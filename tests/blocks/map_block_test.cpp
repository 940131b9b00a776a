#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <bifrost/tests/support/streams.hpp>

namespace bifrost::test {
namespace {

using testing::HasSubstr;

Sequence spectra(Random& random, Index nframe, Index gulp_nframe, Index nchan = 12) {
  return {{.dtype = "ci8",
           .axes = {{"time"}, {"freq", nchan, Scale{100, 1}, "MHz"}, {"pol", 2}},
           .gulp_nframe = gulp_nframe},
          random_tensor(random, "ci8", {nframe, nchan, 2})};
}

TEST(MapBlock, FusesWithItsNeighboursAndSeesTrueIndicesInEveryTile) {
  Random random(1);
  const Index nchan = 40'000;
  const Sequence input = spectra(random, 6, 4, nchan);
  const Tensor gains = random_tensor(random, "i8", {nchan, 1});
  const Tensor expected = reference::reduce({input.data.shape,
                                             [&](const Shape& at) {
                                               return input.data[at] * gains[{at[1], 0}] +
                                                      static_cast<double>(at[1] + 7 * at[0]);
                                             }},
                                            2, 2);
  for (const bool fuse : {true, false}) {
    Pipeline pipeline;
    const auto scope = pipeline.scope({.fuse = fuse});
    BlockChainer chain(pipeline);
    add_source(chain, {input});
    chain.blocks.unpack({"ci16"});
    chain.blocks.map("out = in * gain + (f + k * _frame)",
                     {.dtype = "cf32",
                      .constants = {{"gain", to_array(gains, "i8")}, {"k", 7}},
                      .axis_names = {"f", "p"}});
    chain.blocks.reduce({"pol"});
    const Collector& collector = chain.add<Collector>();
    pipeline.run();
    EXPECT_EQ(difference(collector.sequences.at(0).data, expected), "");
    EXPECT_EQ(collector.sequences.at(0).header.axis("freq"), input.header.axis("freq"));
    EXPECT_EQ(status_of(pipeline, "unpack_0").thread == status_of(pipeline, "reduce_0").thread,
              fuse);
  }
}

TEST(MapBlock, IndexesWithinAFrameWhateverTheGulpAndSpreadsGapsOverIt) {
  Random random(1);
  for (const Index gulp : {1, 4, 100}) {
    Sequence input = spectra(random, 9, gulp);
    input.gaps = {{{{5, 0, 0}, {1, 3, 2}}}};
    const Tensor kept(input.data.shape, [&](const Shape& at) {
      return at[0] == 5 && at[1] < 3 ? 0 : input.data[at];
    });
    const Sequence result = run_chain(input, [](BlockChainer& chain) {
      chain.blocks.transpose({"pol", "time", "freq"}, {.fuse = false});
      chain.blocks.map("if (f > 0) y(p, f) = x(1 - p, x.shape(1) - 2 * f)",
                       {.axis_names = {"p", "f"}, .shape = {2, 6}, .inputs = {"x"}, .output = "y"});
    });
    EXPECT_EQ(
        difference(result.data, {{2, 9, 6},
                                 [&](const Shape& at) {
                                   return at[2] == 0 ? 0 : kept[{at[1], 12 - 2 * at[2], 1 - at[0]}];
                                 }}),
        "");
    EXPECT_EQ(difference(result.missing(),
                         {{2, 9, 6}, [](const Shape& at) { return at[1] == 5 ? 0.25 : 0; }}),
              "");
    EXPECT_FALSE(result.header.axis("freq").scale);
  }
}

TEST(MapBlock, LeavesWhatWasLostAsZerosAndDoesNotRunThere) {
  const Shape shape{12, 5, 3};
  Sequence input{{.dtype = "i32", .axes = {{"time"}, {"x", 5}, {"y", 3}}, .gulp_nframe = 5},
                 {shape, [](const Shape& at) { return static_cast<double>(1 + at[0] + at[1]); }},
                 {{{{0, 0, 0}, {1, 5, 3}}}, {{{3, 1, 1}, {6, 2, 1}}}, {{{4, 2, 0}, {2, 3, 3}}}}};
  const Tensor lost = input.missing();
  const Tensor quotients(shape, [&](const Shape& at) {
    const Index quotient = 1000 / (1 + at[0] + at[1]);
    return lost[at] == 1.0 ? 0 : static_cast<double>(quotient + at[2]);
  });
  const Sequence result = run_chain(input, [](BlockChainer& chain) {
    chain.blocks.map("out = 1000 / in + _[1]");
    chain.blocks.accumulate(6);
  });
  EXPECT_EQ(difference(result.data, reference::reduce(quotients, 0, 6)), "");
}

TEST(MapBlock, JoinsStreamsThatBroadcast) {
  Random random(1);
  Sequence weights = spectra(random, 20, 3, 1);
  weights.gaps = {{{{7, 0, 1}, {2, 1, 1}}}};
  const auto lost = [](const Shape& at) {
    return (at[0] == 7 || at[0] == 8) && at[2] == 1 ? 1.0 : 0.0;
  };
  const Sequence signal = spectra(random, 20, 8);
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  const Block& joined =
      pipeline.add(map_block("out = s * w.conj() + 1", {.dtype = "cf32", .inputs = {"w", "s"}}),
                   {add_source(chain, {weights}), add_source(chain, {signal})});
  const Collector& collector = BlockChainer(pipeline, joined).add<Collector>();
  pipeline.run();
  EXPECT_EQ(difference(collector.sequences.at(0).data,
                       {signal.data.shape,
                        [&](const Shape& at) {
                          return (signal.data[at] * conj(weights.data.at(at, 1, 0)) + 1.0) *
                                 (1 - lost(at));
                        }}),
            "");
  EXPECT_EQ(difference(collector.sequences.at(0).missing(), {signal.data.shape, lost}), "");
  EXPECT_EQ(collector.sequences.at(0).header.axis("freq"), signal.header.axis("freq"));
}

TEST(MapBlock, GivesZerosWhereThePreprocessorTookTheAssignmentAway) {
  const Sequence result = run_chain(counting(4, 4), [](BlockChainer& chain) {
    chain.blocks.map("out = in + 1");
    chain.blocks.map("int x = in;\n#ifdef DEBUG\n++x; out = x;\n#endif");
  });
  EXPECT_THAT(result.data.values, testing::Each(0.0));
}

TEST(MapBlock, ComesFromTheRegistryWithNumbers) {
  const Sequence result = run_chain(counting(3, 2), [](BlockChainer& chain) {
    const Value::Map constants{{"n", 5}, {"x", 0.5}, {"z", Value::List{0, 1}}};
    chain.add(
        "map",
        {{"code", "out = (in + n / 2) * z + x"}, {"dtype", "cf32"}, {"constants", constants}});
  });
  EXPECT_THAT(result.data.values,
              testing::ElementsAre(Number(0.5, 2), Number(0.5, 3), Number(0.5, 4)));
}

TEST(MapBlock, FailsBeforeAnyDataFlow) {
  const auto error_for = [](const std::string& code, const MapBlockOptions& options) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    bool flowed = false;
    chain.source({.axes = {{"time"}, {"x", 3}}},
                 [&](WriteGulp&) { return Index{!(flowed = true)}; });
    chain.blocks.copy(Space::cuda);
    chain.blocks.map(code, options);
    chain.blocks.accumulate(2);
    const std::string error = error_of([&] { pipeline.run(); });
    return flowed ? "data flowed" : error;
  };
  EXPECT_THAT(error_for("out = nope", {}), HasSubstr("map_0: line 1: "));
  EXPECT_THAT(error_for("float y = in", {}),
              HasSubstr("never mentions the output, which is called 'out'"));
  EXPECT_THAT(error_for("out = g", {.constants = {{"g", Array("f32", {4})}}}),
              HasSubstr("does not broadcast to [3]"));
  EXPECT_THAT(error_for("out = 1", {.shape = {2, 2}}), HasSubstr("the shape has 2 lengths"));
}

}  // namespace
}  // namespace bifrost::test
