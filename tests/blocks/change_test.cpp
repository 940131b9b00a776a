#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/sky.hpp>
#include <thread>

namespace bifrost::test {
namespace {

using Answers = std::vector<std::future<ChangeAnswer>>;

/// Passes its stream on, and asks for a change when it reaches each of some frames.
void ask_at(BlockChainer& chain, Pipeline& pipeline, std::map<Index, ChangeRequest> requests,
            Answers& answers) {
  chain.device_transform(
      [&pipeline, &answers, requests](const ReadGulp& in, WriteGulp& out) mutable {
        for (; !requests.empty() && requests.begin()->first <= in.first_frame();
             requests.erase(requests.begin())) {
          requests.begin()->second.timeout_s = 1e6;
          answers.push_back(pipeline.change(requests.begin()->second));
        }
        prepare(in.data(), QuantizeOptions{in.data().dtype()})(in.data(), out.data());
      });
}

// Ones through a gain that changes, and then through operations that cut the frames another way.
std::string try_changes(Random& random) {
  // A ring is at least a page, so with the widest frames the changes come in mid-stream.
  const Index width = pick_one<Index>(random, {1, 3, 509});
  const Index nframe = pick(random, 40, 200);
  const Index nskipped = pick(random, 0, 3);
  const Index nsum = pick(random, 1, 7);
  const bool uses_map = has_host_compiler() && pick(random, 0, 1) == 0;
  std::map<Index, ChangeRequest> requests;
  for (Index gain = 2; gain < 6; ++gain) {
    requests[pick(random, 0, nframe - 20)] = {
        "gain", uses_map ? Value::Map{{"constants", Value::Map{{"gain", gain}}}}
                         : Value::Map{{"scale", gain}}};
  }

  Pipeline pipeline;
  BlockChainer chain(pipeline);
  Answers answers;
  add_source(
      chain,
      {{{.dtype = "f32", .axes = {{"time"}, {"x", width}}, .gulp_nframe = pick(random, 1, 9)},
        {{nframe, width}, [](const Shape&) { return 1; }}}});
  ask_at(chain, pipeline, requests, answers);
  const auto scope = pipeline.scope({.fuse = pick(random, 0, 3) > 0});
  const Scope own{.name = "gain", .gulp_nframe = pick(random, 1, 9), .buffer_factor = 1};
  uses_map ? chain.blocks.map("out = in * gain", {.constants = {{"gain", 1.0F}}}, own)
           : chain.blocks.quantize("i32", 1, own);
  chain.views.merge_axes("time", "x");
  chain.blocks.slice({.axis = "time", .begin = nskipped});
  chain.blocks.accumulate(nsum);
  const Collector& collector = chain.add<Collector>();
  pipeline.run();

  std::vector<double> gains(nframe, 1);
  for (auto asked = requests.begin(); auto& future : answers) {
    const ChangeAnswer answer = future.get();
    if (answer.outcome != ChangeAnswer::Outcome::applied) return answer.error;
    if (answer.frame > asked++->first + 8)
      return "it holds from later than the gulp that asked for it";
    const Value& gain =
        uses_map ? answer.values.at("constants").as_map().at("gain") : answer.values.at("scale");
    std::fill(gains.begin() + answer.frame, gains.end(), gain.as_number());
  }
  return difference(collector.sequences.at(0).data,
                    {{(nframe * width - nskipped) / nsum}, [&](const Shape& at) {
                       double sum = 0;
                       for (Index i = at[0] * nsum; i < (at[0] + 1) * nsum; ++i)
                         sum += gains[(i + nskipped) / width];
                       return sum;
                     }});
}

TEST(ChangeProperties, TheAnswerNamesTheFirstFrameWithTheNewValue) {
  for_random_cases(try_changes);
}

class Offset : public TransformBlock {
 public:
  Offset() {
    declare_live("low", low_);
    declare_live("high", high_);
  }
  void on_data(const ReadGulp& /*in*/, WriteGulp& out) override {
    std::ranges::fill(out.values<std::int32_t>(), 100 * high_ + low_);
  }

 private:
  void on_change(Index /*frame*/) override {
    if (low_ > high_) throw Error("low is above high");
  }

  Index low_ = 1;
  int high_ = 2;
};

class Change : public testing::Test {
 protected:
  Pipeline pipeline;
  BlockChainer chain{pipeline};
};

TEST_F(Change, ValuesChangeTogetherOrNotAtAllAndTheRunGoesOn) {
  Sequence input = counting(8, 4, "scan");
  input.header.axes[0] = {"time", streamed, Scale{1'700'000'000'000, Rational(1, 3)}, "ms"};
  add_source(chain, {input});
  chain.add(std::make_unique<Offset>(), {.name = "offset"});
  const Collector& collector = chain.add<Collector>();
  const auto refusal = [&](const std::string& block, const Value::Map& values) {
    return pipeline.change({block, values}).get().error;
  };
  EXPECT_EQ(refusal("ofset", {{"low", 1}}), "there is no block 'ofset': did you mean 'offset'?");
  EXPECT_EQ(refusal("offset", {{"hihg", 1}}),
            "offset has no live parameter 'hihg': did you mean 'high'?");
  EXPECT_EQ(refusal("offset", {{"high", 9}, {"low", "x"}}),
            "low: expected an integer, but found \"x\"");
  EXPECT_EQ(refusal("Collector_0", {{"low", 1}}), "Collector_0 has no live parameters");
  auto good = pipeline.change({"offset", {{"low", 5}, {"high", 6}}, 1e6});
  auto bad = pipeline.change({"offset", {{"low", 9}, {"high", 7}}, 1e6});
  pipeline.run();

  const ChangeAnswer answer = good.get();
  EXPECT_EQ(answer.sequence, "scan");
  EXPECT_EQ(answer.time, Rational(1'700'000'000));
  EXPECT_EQ(bad.get().error, "low is above high");
  EXPECT_THAT(collector.sequences.at(0).data.values, testing::Each(605.0));
  EXPECT_EQ(status_of(pipeline, "offset").live, (Value::Map{{"low", 5}, {"high", 6}}));
  EXPECT_EQ(refusal("offset", {{"low", 1}}), "offset has ended");
}

TEST_F(Change, OneThatMeetsNoGulpInTimeIsWithdrawnForGood) {
  ChangeAnswer answer;
  chain.source({.dtype = "i32", .axes = {{"time"}}, .gulp_nframe = 4}, [&](WriteGulp& out) {
    if (out.first_frame() == 0) answer = pipeline.change({"Offset_0", {{"low", 0}}, 0.01}).get();
    return out.first_frame() == 0 ? 4 : 0;
  });
  chain.add<Offset>();
  const Collector& collector = chain.add<Collector>();
  pipeline.run();
  EXPECT_EQ(answer.outcome, ChangeAnswer::Outcome::withdrawn);
  EXPECT_THAT(collector.sequences.at(0).data.values, testing::Each(201.0));
}

TEST_F(Change, AMapsNumbersKeepTheirTypes) {
  if (!has_host_compiler()) GTEST_SKIP();
  add_source(chain, {counting(3, 3)});
  chain.blocks.map(
      "out = in * whole + small + z.imag",
      {.constants = {{"whole", 1}, {"small", std::uint8_t{0}}, {"z", std::complex(0.0F, 0.1F)}}});
  const Collector& collector = chain.add<Collector>();
  const auto change = [&](const Value::Map& numbers) {
    return pipeline.change({"map_0", {{"constants", numbers}}, 1e6});
  };
  auto fraction = change({{"small", 9}, {"whole", 2.5}});
  auto large = change({{"small", 256}});
  auto endless = change({{"z", 1e300}});
  auto good = change({{"whole", 10}, {"z", Value::List{0.1, 3}}});
  pipeline.run();
  EXPECT_THAT(fraction.get().error, testing::HasSubstr("compiled for an integer"));
  EXPECT_THAT(endless.get().error, testing::HasSubstr("does not fit its type, cf32"));
  EXPECT_THAT(large.get().error, testing::HasSubstr("256 does not fit its type, u8"));
  EXPECT_EQ(Value(good.get().values).to_json(),
            R"({"constants":{"small":0,"whole":10,"z":[0.1,3.0]}})");
  EXPECT_THAT(collector.sequences.at(0).data.values, testing::ElementsAre(3.0, 13.0, 23.0));
}

TEST_F(Change, AMaskAndAThresholdHoldFromTheirFrames) {
  const TestBand band{24, 1500, -12};
  Random random(1);
  std::normal_distribution<double> normal;
  const std::vector<Index> bursts{1000, 3000, 9000, 11'000};
  add_source(chain, {band.spectra(12'000, [&](Index time, Index channel) {
               return 100 + normal(random) +
                      4.0 * static_cast<double>(std::ranges::count(
                                bursts, time - std::lround(band.delay(20, channel))));
             })});
  chain.blocks.clean({.zero_dm = false});
  const Collector& cleaned = chain.add<Collector>();
  std::vector<Index> found;
  Answers answers;
  const auto react = [&](const Candidate& candidate) {
    found.push_back(std::llround(candidate.time_s * 1000 - 0.5));
    if (found.size() > 1) return;
    answers.push_back(pipeline.change({"search_0", {{"min_snr", 6}}, 1e6}));
    answers.push_back(pipeline.change({"search_0", {{"min_snr", 40}}, 1e6}));
  };
  chain.blocks.search({.max_dm = 30, .min_snr = 8, .on_candidate = react});
  auto beyond = pipeline.change({"clean_0", {{"mask_channels", "30"}}, 1e6});
  auto mask = pipeline.change({"clean_0", {{"mask_channels", "3"}}, 1e6});
  pipeline.run();

  EXPECT_THAT(beyond.get().error, testing::HasSubstr("they run from 0 to 23"));
  EXPECT_EQ(mask.get().frame, 0);
  const Sequence& spectra = cleaned.sequences.at(0);
  EXPECT_NEAR(missing_share(spectra.gaps, Box::whole(spectra.data.shape).with(1, 3, 1)), 1, 1e-9);
  EXPECT_THAT(answers.at(0).get().error, testing::HasSubstr("min_snr is 6, but must be from 8"));
  const Index raised_at = answers.at(1).get().frame;
  ASSERT_LT(raised_at, bursts[2]);
  std::vector<Index> expected = bursts;
  std::erase_if(expected, [&](Index frame) { return frame >= raised_at; });
  EXPECT_EQ(found, expected);
}

TEST_F(Change, TheRegistryMarksWhatTheBlocksDeclare) {
  add_source(chain, {counting(1, 1)});
  const std::map<std::string, Value::Map> arguments{
      {"map", {{"code", "out = in"}, {"constants", Value::Map{{"a", 1}}}}},
      {"quantize", {{"dtype", "i8"}}},
      {"clean", {}},
      {"correct", {}},
      {"beamform", {}},
      {"search", {{"path", "unused"}}}};
  for (const BlockType& type : block_types()) {
    std::set<std::string> marked;
    for (const Parameter& parameter : type.parameters) {
      if (parameter.live) marked.insert(parameter.name);
    }
    const bool is_listed = arguments.contains(type.name);
    if (marked.empty() && !is_listed) continue;
    chain.add(type.name, is_listed ? arguments.at(type.name) : Value::Map(), {.name = type.name});
    std::set<std::string> declared;
    for (const auto& [name, value] : status_of(pipeline, type.name).live) declared.insert(name);
    EXPECT_EQ(declared, marked);
  }
}

}  // namespace
}  // namespace bifrost::test
