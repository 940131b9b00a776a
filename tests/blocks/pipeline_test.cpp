#include <unistd.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <future>

namespace bifrost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Header numbers{.dtype = "i32", .axes = {{"time"}}, .gulp_nframe = 16};

Index count_for_ever(WriteGulp& out) {
  auto frame = static_cast<int>(out.first_frame());
  for (int& value : out.values<int>()) value = frame++;
  return out.nframe();
}

class Pipelines : public testing::Test {
 protected:
  Pipeline pipeline;
  BlockChainer chain{pipeline};
};

TEST(Pipeline, DeliversEveryFrameOfEverySequenceOnceOnOneCore) {
  Pipeline pipeline;
  const auto one_core = pipeline.scope({.buffer_factor = 1, .core = available_cores().front()});
  BlockChainer chain(pipeline);
  const std::vector<Sequence> sequences{counting(5000, 700, "a"), counting(0, 4, "empty"),
                                        counting(3, 64, "short"), counting(9000, 3000, "a")};
  add_source(chain, sequences);
  chain.blocks.copy();
  std::vector<int> cores;
  chain.sink([&](const ReadGulp&) { cores = thread_cores(); });
  const Collector& collector = chain.add<Collector>();
  pipeline.run();
  ASSERT_EQ(collector.sequences.size(), sequences.size());
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    EXPECT_EQ(collector.sequences[i].header.name, sequences[i].header.name);
    EXPECT_EQ(collector.sequences[i].header.time_tag, i);
    EXPECT_EQ(difference(collector.sequences[i].data, sequences[i].data), "");
  }
  EXPECT_THAT(cores, ElementsAre(available_cores().front()));
  EXPECT_EQ(status_of(pipeline, "Collector_0").frames_in, 14'003);
  EXPECT_EQ(status_of(pipeline, "copy_0").bytes_out, 4 * 14'003);
}

TEST_F(Pipelines, ASourceWithNothingFinishesAtOnce) {
  chain.blocks.read_wav({});
  chain.blocks.copy();
  const Collector& collector = chain.add<Collector>();
  pipeline.run();
  EXPECT_TRUE(collector.sequences.empty());
  EXPECT_ERROR(pipeline.run(), "runs once");
}

TEST_F(Pipelines, ScopesAreInheritedAndEnd) {
  add_source(chain, {counting(10, 4)});
  const Collector* inner = nullptr;
  {
    const auto outer = pipeline.scope({.name = "stage", .gulp_nframe = 3});
    const auto nested = pipeline.scope({.name = "part", .gpu = 0});
    inner = &chain.add<Collector>();
  }
  const Collector& plain = chain.add<Collector>();
  pipeline.run();
  EXPECT_THAT(inner->gulp_sizes, ElementsAre(3, 3, 3, 1));
  EXPECT_THAT(plain.gulp_sizes, ElementsAre(4, 4, 2));
  EXPECT_EQ(status_of(pipeline, "stage/part/Collector_0").gpu, 0);
  EXPECT_EQ(status_of(pipeline, "Collector_1").gpu.has_value(), detail::needs_driver(Space::cuda));
}

TEST_F(Pipelines, RefuseAWrongGraph) {
  EXPECT_ERROR(chain.blocks.copy(), "start it with a source");
  const Block& source = add_source(chain, {}, {.name = "in"});
  EXPECT_ERROR(chain.blocks.copy({}, {.name = "in"}), "already is a block called 'in'");
  EXPECT_ERROR(chain.blocks.copy({}, {.gulp_nframe = 0}), "gulp_nframe is 0");
  EXPECT_ERROR(pipeline.add(std::make_unique<Collector>(), {source, source}),
               "takes one input, not 2");
  EXPECT_ERROR(pipeline.tap({source, 1}), "none numbered 1");
  EXPECT_ERROR(pipeline.tap(chain.add<Collector>()), "is a sink");
  EXPECT_ERROR(Pipeline().add(std::make_unique<Collector>(), {source}), "another pipeline");
}

class MovingSum : public TransformBlock {
 public:
  Index overlap_nframe() const override { return 2; }
  void on_data(const ReadGulp& in, WriteGulp& out) override {
    const auto x = in.values<int>();
    for (Index i = 0; i < out.nframe(); ++i) out.values<int>()[i] = x[i] + x[i + 1] + x[i + 2];
  }
};

TEST(Pipeline, OverlapLeavesNoSeamAndWidensGaps) {
  for (const Index gulp : {1, 2, 7, 48, 100}) {
    Sequence input = counting(50, gulp);
    input.gaps = {{{{0}, {1}}}, {{{20}, {1}}}};
    const Sequence result = run_chain(input, [](BlockChainer& chain) { chain.add<MovingSum>(); });
    const auto x = [](Index i) { return i == 20 ? 0.0 : static_cast<double>(i); };
    EXPECT_EQ(
        difference(result.data,
                   {{48}, [&](const Shape& t) { return x(t[0]) + x(t[0] + 1) + x(t[0] + 2); }}),
        "");
    EXPECT_EQ(
        difference(
            result.missing(),
            {{48}, [](const Shape& t) { return t[0] == 0 || (t[0] >= 18 && t[0] <= 20) ? 1 : 0; }}),
        "");
  }
}

class LooksAhead : public TransformBlock {
  Index overlap_nframe() const override { return 3; }
  bool takes_short_overlap() const override { return true; }
  void on_data(const ReadGulp& in, WriteGulp& out) override {
    workers().run(out.nframe(), [&](Index i) {
      out.values<int>()[i] = in.values<int>()[std::min(i + 3, in.nframe() - 1)];
    });
  }
};

TEST(Pipeline, WithAShortOverlapEveryFrameIsGivenOnce) {
  for (const Index gulp : {1, 2, 5, 9, 12, 100}) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    add_source(chain, {counting(12, gulp)});
    chain.add(std::make_unique<LooksAhead>(), {.name = "ahead", .core = available_cores()});
    const Collector& collector = chain.add<Collector>();
    pipeline.run();
    EXPECT_EQ(difference(collector.sequences.at(0).data, {{12},
                                                          [](const Shape& t) {
                                                            return std::min<double>(
                                                                static_cast<double>(t[0]) + 3, 11);
                                                          }}),
              "");
    EXPECT_EQ(status_of(pipeline, "ahead").frames_in, 12);
  }
}

TEST(Pipeline, ABlockThatCommitsNothingKeepsItsOutputAndItsGaps) {
  Sequence input = counting(10, 1);
  input.gaps = {{{{5}, {1}}}};
  const Sequence result = run_chain(input, [](BlockChainer& chain) {
    chain.transform([](const ReadGulp& in, WriteGulp& out) {
      int& sum = out.values<int>()[0];
      sum = in.values<int>()[0] + (in.first_frame() % 4 == 0 ? 0 : sum);
      out.commit(in.first_frame() % 4 == 3 ? 1 : 0);
    });
  });
  EXPECT_THAT(result.data.values, ElementsAre(0.0 + 1 + 2 + 3, 4.0 + 6 + 7));
  EXPECT_THAT(result.missing().values, ElementsAre(0.0, 0.25));
}

TEST_F(Pipelines, ALongSumOfSmallGulpsKeepsItsPrecision) {
  const Index count = is_emulated() ? 10'000 : 100'000;
  const Tensor tenths({2 * count}, [](const Shape&) { return 0.1; });
  add_source(chain, {{{.dtype = "f32", .axes = {{"time"}}, .gulp_nframe = 1}, tenths}});
  chain.blocks.accumulate(count);
  const Collector& sums = chain.add<Collector>();
  pipeline.run();
  EXPECT_EQ(difference(sums.sequences.at(0).data, reference::reduce(tenths, 0, count), 1e-5), "");
}

class SumAndDifference : public MultiBlock {
 public:
  SumAndDifference() : MultiBlock(2) {}
  std::vector<Header> on_sequences(const std::vector<Header>& inputs) override { return inputs; }
  void on_gulps(std::span<const ReadGulp> in, std::span<WriteGulp> out) override {
    std::ranges::transform(in[0].values<int>(), in[1].values<int>(), out[0].values<int>().begin(),
                           std::plus());
    std::ranges::transform(in[0].values<int>(), in[1].values<int>(), out[1].values<int>().begin(),
                           std::minus());
  }
};

TEST_F(Pipelines, ManyInputsAreReadInStepUntilTheShortestEnds) {
  const CapturedLog log;
  const Block& first = add_source(chain, {counting(100, 7)});
  add_source(chain, {counting(90, 32)});
  chain.blocks.quantize("i32", 3);
  const Block& both = pipeline.add(std::make_unique<SumAndDifference>(), {first, chain.stream()});
  const Collector& sums = BlockChainer(pipeline, {both, 0}).add<Collector>();
  const Collector& differences = BlockChainer(pipeline, {both, 1}).add<Collector>();
  pipeline.run();
  const Tensor ramp = counting(90, 1).data;
  EXPECT_EQ(
      difference(sums.sequences.at(0).data, reference::map(ramp, [](Number x) { return 4.0 * x; })),
      "");
  EXPECT_EQ(difference(differences.sequences.at(0).data,
                       reference::map(ramp, [](Number x) { return -2.0 * x; })),
            "");
  EXPECT_THAT(log.text(), HasSubstr("one input ends at frame 90"));
}

TEST_F(Pipelines, BranchesThatMeetAgainDoNotDeadlockWhenOneLags) {
  const auto tight = pipeline.scope({.buffer_factor = 1, .fuse = false});
  const Block& source = add_source(chain, {counting(40'000, 100)});
  chain.blocks.copy();
  chain.blocks.copy({}, {.gulp_nframe = 9000});
  const Block& both = pipeline.add(std::make_unique<SumAndDifference>(), {source, chain.stream()});
  const Collector& differences = BlockChainer(pipeline, {both, 1}).add<Collector>();
  pipeline.run();
  EXPECT_EQ(differences.sequences.at(0).data.values, std::vector<Number>(40'000));
}

TEST_F(Pipelines, TheFirstErrorStopsEverythingAndNamesItsBlock) {
  struct Witness : Collector {
    bool aborted = false;
    bool ended = false;
    void on_abort() noexcept override { aborted = true; }
    void on_sequence_end() override { ended = true; }
  };
  chain.source(numbers, count_for_ever);
  const auto fail_later = [](const ReadGulp& in, WriteGulp&) {
    if (in.first_frame() > 100) throw std::domain_error("too hot");
  };
  const int line = __LINE__ + 1;
  chain.transform(fail_later, {.name = "sensor"});
  const Witness& witness = chain.add<Witness>();
  try {
    pipeline.run();
    FAIL();
  } catch (const BlockError& error) {
    EXPECT_THAT(error.what(), testing::StartsWith("sensor: too hot"));
    EXPECT_THAT(error.what(), HasSubstr("pipeline_test.cpp:" + std::to_string(line)));
    EXPECT_THROW(std::rethrow_exception(error.original()), std::domain_error);
  }
  EXPECT_TRUE(witness.aborted);
  EXPECT_FALSE(witness.ended);
}

TEST_F(Pipelines, AnErrorInsideAFusedGroupNamesTheRightBlock) {
  add_recording(chain, counting(100, 10));
  chain.operation([](Plan& plan) {
    plan.add_kernel(plan.header(), {}, [](const ArrayView& in, const ArrayView&, const Box&) {
      in.values<const float>();
    });
  });
  chain.blocks.accumulate(2);
  EXPECT_ERROR(pipeline.run(), "operation_0: the array holds i32, but was accessed as f32");
}

TEST_F(Pipelines, AWrongAxisIsFoundBeforeAnyDataFlow) {
  bool flowed = false;
  chain.source(numbers, [&](WriteGulp&) { return Index{flowed = true}; });
  chain.blocks.copy({}, {.fuse = false});
  chain.blocks.copy();
  chain.blocks.fft({.axes = {"fine_time"}});
  EXPECT_ERROR(pipeline.run(), "fft_0: there is no axis 'fine_time' in i32 [time]");
  EXPECT_FALSE(flowed);
}

TEST(Pipeline, TheMemoryLimitIsCheckedBeforeAnyDataFlow) {
  for (const Index limit : {3 << 20, 8 << 20}) {
    Pipeline pipeline({.memory_limit = limit});
    BlockChainer chain(pipeline);
    bool flowed = false;
    chain.source(numbers, [&](WriteGulp&) { return Index{!(flowed = true)}; },
                 {.gulp_nframe = 1 << 18});
    chain.blocks.copy();
    chain.sink([](const ReadGulp&) {});
    const std::string error = error_of([&] { pipeline.run(); });
    EXPECT_EQ(flowed, limit == 8 << 20);
    EXPECT_THAT(error, HasSubstr(flowed ? "nothing was thrown" : "needs 6.0 MiB (3.0 MiB after"));
  }
}

class SilentSource : public SourceBlock {
 public:
  std::atomic<bool> waiting = false;
  std::optional<Header> next_sequence() override { return numbers; }
  Index on_data(WriteGulp& out) override {
    if (out.first_frame() == 0) return count_for_ever(out) - 6;
    waiting = true;
    while (sleep_for(std::chrono::hours(1))) {
    }
    return 0;
  }
};

TEST_F(Pipelines, TheFirstSignalDrains) {
  const CapturedLog log;
  const SilentSource& source = chain.add<SilentSource>();
  chain.blocks.copy();
  const Collector& collector = chain.add<Collector>();
  pipeline.shutdown_on_signals({SIGUSR1});
  auto running = std::async([&] { pipeline.run(); });
  wait_until([&] { return source.waiting.load(); });
  raise(SIGUSR1);
  running.get();
  EXPECT_EQ(difference(collector.sequences.at(0).data, counting(10, 1).data), "");
  EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), SIG_DFL);
}

TEST_F(Pipelines, TheSecondSignalCancelsWhatCannotDrain) {
  const CapturedLog log;
  const Ring ring = pipeline.tap(chain.source(numbers, count_for_ever));
  const RingReader never_reads(ring);
  pipeline.shutdown_on_signals({SIGUSR1});
  auto running = std::async([&] { pipeline.run(); });
  wait_until([&] { return ring.status().readers.at(0).holds_writer; });
  raise(SIGUSR1);
  raise(SIGUSR1);
  EXPECT_THROW(running.get(), Cancelled);
}

TEST_F(Pipelines, ATapGivesTheRingWithItsHeaderAndClock) {
  Sequence input = counting(100, 10);
  input.header.axes[0] = {"time", streamed, Scale{5000, 2}, "ms"};
  add_recording(chain, input);
  RingReader reader(pipeline.tap(chain.blocks.quantize("i16", 2)));
  chain.blocks.copy();
  pipeline.run();
  const Index offset = reader.open_by_time(Rational(5085, 1000));
  EXPECT_EQ(Header::from_json(reader.sequence().header).dtype, DType("i16"));
  EXPECT_EQ(ArrayView(reader.acquire(offset, 2).data(), "i16", {1}).values<const std::int16_t>()[0],
            84);
  EXPECT_NE(status_of(pipeline, "quantize_0").thread, status_of(pipeline, "copy_0").thread);
}

// The block stalls in its first gulp until the source is done, so that it must be overrun.
TEST(Pipeline, AnOverrunBlockGivesZerosFlagsAndCounts) {
  constexpr Index nframe = 30'000;
  for (const bool as_operation : {false, true}) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    const Tensor ones({nframe, 3}, [](const Shape& at) { return static_cast<double>(at[0] + 1); });
    add_source(chain, {{{.dtype = "i32", .axes = {{"time"}, {"x", 3}}, .gulp_nframe = 100}, ones}},
               {.name = "source"});
    const Collector& careful = chain.add<Collector>();
    const auto stall_and_copy = [&](const ArrayView& in, const ArrayView& out, const Box&) {
      wait_until([&] { return status_of(pipeline, "source").frames_out == nframe; });
      std::ranges::copy(in.values<const int>(), out.values<int>().begin());
    };
    const Scope lossy{.name = "slow", .gulp_nframe = 70, .guarantee = false};
    as_operation
        ? chain.operation([&](Plan& plan) { plan.add_kernel(plan.header(), {}, stall_and_copy); },
                          lossy)
        : chain.transform([&](const ReadGulp& in,
                              WriteGulp& out) { stall_and_copy(in.data(), out.data(), {}); },
                          lossy);
    const Collector& after = chain.add<Collector>();
    pipeline.run();

    EXPECT_EQ(difference(careful.sequences.at(0).data, ones), "");
    const Tensor missing = after.sequences.at(0).missing();
    EXPECT_EQ(
        difference(after.sequences.at(0).data,
                   {ones.shape, [&](const Shape& at) { return ones[at] * (1.0 - missing[at]); }}),
        "");
    const Index nlost = status_of(pipeline, "slow").frames_lost;
    EXPECT_GT(nlost, 5000);
    EXPECT_EQ(std::ranges::count(missing.values, 1.0), 3 * nlost);
  }
}

TEST_F(Pipelines, FusionStopsAtBranchesAndChangesOfPlace) {
  if (gpu_count() == 1) GTEST_SKIP() << "it needs two GPUs, or none";
  Random random(1);
  add_recording(chain, {{.dtype = "ci8", .axes = {{"time"}, {"x", 64}}},
                        random_tensor(random, "ci8", {8, 64})});
  chain.blocks.fft({.axes = {"x"}});
  chain.blocks.fftshift({{"x"}});
  chain.blocks.detect("scalar");
  chain.blocks.accumulate(2);
  BlockChainer branch = chain;
  branch.blocks.copy({}, {.name = "branch"});
  chain.blocks.copy({}, {.name = "trunk"});
  chain.blocks.copy(Space::cuda, {.name = "joined"});
  chain.blocks.copy({}, {.name = "other \"gpu\"", .gpu = 1});
  chain.blocks.copy({}, {.name = "alone", .gpu = 1, .fuse = false});
  pipeline.run();

  std::vector<int> threads;
  for (const BlockStatus& block : pipeline.status().blocks) threads.push_back(block.thread);
  EXPECT_THAT(threads, ElementsAre(0, 0, 0, 0, 0, 1, 2, 2, 3, 4));
  EXPECT_EQ(pipeline.status().rings.size(), 5U);
  EXPECT_EQ(status_of(pipeline, "accumulate_0").merged_into, "fft_0");
  EXPECT_EQ(status_of(pipeline, "detect_0").merged_into, "fft_0");
  EXPECT_GT(status_of(pipeline, "fftshift_0").process_seconds, 0);
  const std::string dot = pipeline.dot_graph();
  EXPECT_THAT(dot, HasSubstr(R"(n8 [label="other \"gpu\"\n)"));
  EXPECT_THAT(dot, HasSubstr(R"(n7 -> n8 [label=" f32 [time, x=64]\n cuda ring, )"));
  EXPECT_THAT(dot, HasSubstr("n4 -> n5"));
  EXPECT_THAT(dot, HasSubstr("subgraph cluster_6"));
}

TEST_F(Pipelines, BlocksAndViewsComeFromTheRegistryByName) {
  add_source(chain, {counting(9, 4)});
  chain.add("split_axis", {{"axis", "time"}, {"n", 4}});
  chain.add("reduce", {{"axis", -1}, {"op", "max"}});
  EXPECT_ERROR(chain.add("reduse", {}), "did you mean 'reduce'?");
  EXPECT_ERROR(chain.add("reduce", {{"axis", 0}, {"facter", 2}}),
               "no parameter 'facter': did you mean 'factor'?");
  EXPECT_ERROR(chain.add("reduce", {}), "parameter 'axis' is required");
  EXPECT_ERROR(chain.add("accumulate", {{"nframe", "many"}}),
               "parameter 'nframe': expected an integer");
  const Collector& collector = chain.add<Collector>();
  pipeline.run();
  EXPECT_THAT(collector.sequences.at(0).data.values, ElementsAre(3.0, 7.0));
  EXPECT_EQ(block_type("reduce").parameters.back().default_value, Value("sum"));
}

}  // namespace
}  // namespace bifrost::test
