#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <cstring>
#include <fstream>
#include <future>
#include <latch>
#include <set>
#include <thread>

namespace {
std::atomic<bool> disk_hangs = false;
}

// The library calls this in place of the system's, to finish a file.
extern "C" int fdatasync(int fildes) {
  disk_hangs.wait(true);
  return static_cast<int>(syscall(SYS_fdatasync, fildes));
}

namespace bifrost::test {
namespace {

namespace fs = std::filesystem;
using Outcome = DumpAnswer::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Index epoch = 1'800'000'000;
Rational ms(Index count) { return {count, 1000}; }

/// A frame each millisecond, which holds its own time in each of two channels.
Sequence timed(Range frames, const std::string& name = "first") {
  return {{.dtype = "i32",
           .axes = {{"time", streamed, Scale{epoch + ms(frames.begin), ms(1)}, "s"},
                    {"freq", 2, Scale{450, 100}, "MHz"}},
           .name = name,
           .gulp_nframe = 10},
          Tensor({frames.size(), 2},
                 [&](const Shape& at) { return static_cast<double>(frames.begin + at[0]); })};
}

DumpRequest range(Index begin, Index end, const std::string& name = "") {
  return {.start = epoch + ms(begin), .duration_s = ms(end - begin), .name = name};
}

struct Asked {
  /// The request is made when the dump has been given this many frames.
  Index after;
  DumpRequest request;
};

class DumpTest : public testing::Test {
 protected:
  std::vector<DumpAnswer> run(const std::vector<Sequence>& sequences,
                              const std::vector<Asked>& asked,
                              DumpOptions options = {.seconds = 0.1}) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    add_source(chain, sequences);
    Dump* dump = nullptr;
    std::vector<std::future<DumpAnswer>> futures;
    Index npassed = 0;
    const auto ask_what_is_due = [&] {
      while (futures.size() < asked.size() && asked[futures.size()].after <= npassed) {
        wait_until([&] { return dump->counters().at("frames_seen").as_integer() == npassed; });
        futures.push_back(dump->request(asked[futures.size()].request));
      }
    };
    chain.transform([&](const ReadGulp& in, WriteGulp& out) {
      ask_what_is_due();
      std::memcpy(out.data().data(), in.data().data(), in.data().nbyte());
      npassed += in.nframe();
    });
    options.path = folder_.path();
    options.hold_back = true;
    options.listen = false;
    dump = &chain.blocks.dump(options);
    pipeline.run();
    std::vector<DumpAnswer> answers;
    answers.reserve(futures.size());
    for (auto& future : futures) answers.push_back(future.get());
    return answers;
  }

  static Sequence read_back(const std::string& path) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    chain.blocks.read_file({path});
    const auto& collector = chain.add<Collector>();
    pipeline.run();
    return collector.sequences.at(0);
  }

  static void expect_file(const DumpAnswer::File& file, Range frames) {
    const Sequence read = read_back(file.path);
    EXPECT_EQ(file.start, epoch + ms(frames.begin));
    EXPECT_EQ(file.end, epoch + ms(frames.end));
    EXPECT_EQ(read.header.axes[0].scale, (Scale{file.start, ms(1)}));
    EXPECT_EQ(difference(read.data, timed(frames).data), "");
  }

  static std::vector<std::string> missing(const DumpAnswer& answer) {
    std::vector<std::string> parts;
    parts.reserve(answer.missing.size());
    for (const auto& part : answer.missing)
      parts.push_back(fmt::format("{} to {} {}", ((part.start - epoch) * 1000).to_double(),
                                  ((part.end - epoch) * 1000).to_double(), part.reason));
    return parts;
  }

  const TemporaryFolder folder_;
  const CapturedLog log_;
};

TEST_F(DumpTest, RangesInThePastAndTheFutureMayOverlap) {
  for (const char* format : {"dada", "serialize"}) {
    const auto answers = run({timed({0, 1000})},
                             {{0, range(5, 7)},
                              {200, range(103, 197)},
                              {200, range(150, 777)},
                              {200, range(700, 1000)},
                              {300, {.duration_s = ms(25)}}},
                             {.seconds = 0.1, .format = format});
    const std::vector<Range> expected{{5, 7}, {103, 197}, {150, 777}, {700, 1000}, {275, 300}};
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(answers.at(i).outcome, Outcome::complete) << answers[i].error;
      expect_file(answers[i].files.at(0), expected[i]);
    }
  }
}

TEST_F(DumpTest, ARangeBetweenFramesTakesAllThatItTouches) {
  const auto answers =
      run({timed({0, 100})}, {{50, {.start = epoch + Rational(105, 10'000), .duration_s = ms(2)}}});
  expect_file(answers[0].files.at(0), {10, 13});
}

TEST_F(DumpTest, TheAnswerSaysExactlyWhatIsMissingAndWhy) {
  const auto answers = run({timed({0, 500}), timed({530, 600}, "second")},
                           {{300, range(-20, 250)}, {300, range(10, 20)}, {480, range(450, 650)}});
  EXPECT_EQ(answers[0].outcome, Outcome::partial);
  EXPECT_THAT(missing(answers[0]), ElementsAre("-20 to 0 not in the stream", "0 to 200 expired"));
  expect_file(answers[0].files.at(0), {200, 250});
  EXPECT_EQ(answers[1].outcome, Outcome::gone);
  EXPECT_THAT(missing(answers[1]), ElementsAre("10 to 20 expired"));
  EXPECT_THAT(missing(answers[2]),
              ElementsAre("500 to 530 not in the stream", "600 to 650 stream ended"));
  expect_file(answers[2].files.at(0), {450, 500});
  expect_file(answers[2].files.at(1), {530, 600});
}

TEST_F(DumpTest, AGlitchInTheClockDoesNotEndARequest) {
  const auto answers =
      run({timed({0, 50}), timed({90'000, 90'010}), timed({50, 100})}, {{10, range(40, 80)}});
  EXPECT_EQ(answers[0].outcome, Outcome::complete);
  expect_file(answers[0].files.at(1), {50, 80});
}

TEST_F(DumpTest, SequencesAreAskedForByName) {
  const auto answers =
      run({timed({0, 40}), timed({40, 400}, "../second"), timed({400, 420}, "third")},
          {{10, {.sequence = "third", .await_sequence = true}},
           {60, {.sequence = "first"}},
           {60, {.sequence = "../second"}},
           {60, {.sequence = "firs"}}});
  expect_file(answers[0].files.at(0), {400, 420});
  expect_file(answers[1].files.at(0), {0, 40});
  expect_file(answers[2].files.at(0), {40, 400});
  EXPECT_EQ(fs::path(answers[2].files[0].path).parent_path(), folder_.path());
  EXPECT_EQ(answers[3].outcome, Outcome::gone);
  EXPECT_THAT(answers[3].error, HasSubstr("did you mean 'first'"));
}

TEST_F(DumpTest, ADispersedTriggerCoversTheSweepFromEdgeToEdge) {
  DumpRequest request = range(100, 101);
  request.dm = 30;
  DumpRequest from_below = request;
  from_below.start = epoch + ms(600);
  from_below.ref_freq_mhz = 400;
  // The delays at 600, 550 and 400 MHz are 345.73, 411.45 and 777.90 ms.
  const auto answers = run({timed({0, 1000})}, {{100, request}, {100, from_below}});
  expect_file(answers[0].files.at(0), {34, 468});
  expect_file(answers[1].files.at(0), {167, 601});
}

TEST_F(DumpTest, TheRecordHasTheTriggerAndTheFileItsInvalidFrames) {
  Sequence sequence = timed({0, 100});
  sequence.gaps = {{Box{{42, 1}, {4, 1}}}};
  DumpRequest request = range(40, 50, "burst");
  request.notes = {{"snr", 12.5}};
  const auto answers = run({sequence}, {{60, request}});
  EXPECT_DOUBLE_EQ(answers[0].files.at(0).invalid_share, 0.2);
  const Sequence read = read_back(folder_.path() + "/burst.dada");
  EXPECT_EQ(read.gaps.at(0).box, (Box{{2, 1}, {4, 1}}));
  const Value::Map record = Value::from_json(file_contents(answers[0].record)).as_map();
  EXPECT_EQ(record.at("outcome").as_text(), "complete");
  EXPECT_EQ(record.at("request").as_map().at("notes"), Value(request.notes));
  EXPECT_EQ(read.header.keys.at("trigger"), record.at("request"));
}

TEST_F(DumpTest, NamesStayInTheFolderAndReplaceNothing) {
  const TemporaryFolder outside;
  fs::create_symlink(outside.path() + "/victim", folder_.path() + "/link.dada");
  std::vector<Asked> asked;
  for (const std::string& name :
       std::vector<std::string>{"../up", outside.path() + "/x", "..", "link", "twice", "twice",
                                std::string("a\0b\n", 4), std::string(999, 'n')})
    asked.push_back({20, range(0, 10, name)});
  std::set<std::string> paths;
  for (const DumpAnswer& answer : run({timed({0, 40})}, asked)) {
    expect_file(answer.files.at(0), {0, 10});
    EXPECT_EQ(fs::path(answer.files[0].path).parent_path(), folder_.path());
    paths.insert(answer.files[0].path);
  }
  EXPECT_EQ(paths.size(), asked.size());
  EXPECT_THAT(outside.names(), ElementsAre());
}

TEST_F(DumpTest, SenselessRequestsAreRefusedAndTheStreamGoesOn) {
  const auto answers = run({timed({0, 40})}, {{20, range(10, 10)},
                                              {20, range(200'000'000, 200'000'001)},
                                              {20, {.duration_s = 1, .sequence = "first"}},
                                              {20, range(0, 40)}});
  for (const int i : {0, 1, 2}) EXPECT_EQ(answers[i].outcome, Outcome::refused);
  EXPECT_THAT(answers[1].error, HasSubstr("more than a day ahead"));
  EXPECT_EQ(answers[3].outcome, Outcome::complete);
}

TEST_F(DumpTest, AFormatThatCannotHoldTheStreamIsRefusedBeforeAnyRequest) {
  EXPECT_ERROR(run({timed({0, 40})}, {}, {.format = "guppi"}), "no dump could be written");
}

TEST_F(DumpTest, TheLastFramesAreNotThoseFromBeforeTheClockWentBack) {
  const auto answers =
      run({timed({0, 50}), timed({0, 50}, "second")}, {{80, {.duration_s = ms(10)}}});
  EXPECT_EQ(answers[0].files.size(), 1);
  EXPECT_EQ(answers[0].files.at(0).sequence, "second");
}

TEST_F(DumpTest, KeepsAStreamInAnySpaceAndOrderForABlockThatAsksLate) {
  for (const Space space : {Space::system, Space::cuda, Space::cuda_host}) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    add_source(chain, {timed({0, 300})}, {}, space);
    chain.blocks.transpose({"freq", "time"});
    Dump& dump = BlockChainer(chain).blocks.dump({.path = folder_.path(), .listen = false});
    std::future<DumpAnswer> answer;
    chain.sink([&](const ReadGulp& in) {
      if (in.first_frame() + in.nframe() == 300) answer = dump.request(range(33, 266));
    });
    pipeline.run();
    expect_file(answer.get().files.at(0), {33, 266});
    EXPECT_EQ(dump.request(range(0, 1)).get().error, "the pipeline has ended");
  }
}

TEST_F(DumpTest, PartialGulpsAreKeptAtOnceAndUseUpNoRoom) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  Dump* dump = nullptr;
  std::future<DumpAnswer> answer;
  const Array frames = to_array(timed({0, 600}).data, "i32");
  chain.source(timed({0, 0}).header, [&](WriteGulp& out) -> Index {
    const Index first = out.first_frame();
    wait_until([&] { return dump->counters().at("frames_seen").as_integer() == first; });
    if (first == 600) answer = dump->request(range(300, 600));
    const Index count = std::min<Index>(3, 600 - first);
    std::memcpy(out.data().data(), frames.data() + 8 * first, 8 * count);
    return count;
  });
  dump = &chain.blocks.dump({.path = folder_.path(), .seconds = 0.3, .spare = 0, .listen = false});
  pipeline.run();
  expect_file(answer.get().files.at(0), {300, 600});
}

TEST_F(DumpTest, ADiskThatHangsNeverHoldsTheStreamBack) {
  disk_hangs = true;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_source(chain, {timed({0, 20}), timed({20, 5000}, "second")});
  Dump& dump = chain.blocks.dump({.path = folder_.path(), .seconds = 0.1, .listen = false});
  std::future<DumpAnswer> future = dump.request(range(0, 5000, "slow"));
  auto running = std::async(std::launch::async, [&] { pipeline.run(); });
  wait_until([&] { return dump.counters().at("frames_seen").as_integer() == 5000; });
  disk_hangs = false;
  disk_hangs.notify_all();
  running.get();

  const DumpAnswer answer = future.get();
  const Index end = 5000 - dump.counters().at("frames_not_kept").as_integer();
  EXPECT_EQ(answer.outcome, Outcome::partial);
  EXPECT_EQ(answer.missing.back().reason, "buffer full");
  EXPECT_EQ(answer.missing.back().end, epoch + ms(5000));
  Rational nmissing = 0;
  for (const auto& part : answer.missing) nmissing += (part.end - part.start) * 1000;
  EXPECT_EQ(nmissing, 5000 - end);
  EXPECT_GE(end, 200);
}

TEST_F(DumpTest, EveryRequestOfManyThreadsGetsOneAnswerEvenIfThePipelineFails) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  std::latch asked(4);
  add_source(chain, {timed({0, 100})});
  Dump& dump = BlockChainer(chain).blocks.dump({.path = folder_.path(), .listen = false});
  chain.sink([&](const ReadGulp&) {
    asked.wait();
    throw Error("on purpose");
  });
  std::atomic<int> nanswer = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 50; ++i)
        dump.request(range(5000, 5001), [&](const DumpAnswer&) { ++nanswer; });
      asked.count_down();
    });
  }
  EXPECT_ERROR(pipeline.run(), "on purpose");
  EXPECT_EQ(nanswer, 200);
}

}  // namespace
}  // namespace bifrost::test
