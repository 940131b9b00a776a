#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/packets.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <future>

namespace bifrost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string chips(Index number, Index source) {
  return big(1, source + 1) + big(5, 0x0001010000) + big(2, 7) + big(8, number + 1) +
         pattern(32, number, source);
}

std::vector<std::string> numbered(Range numbers, const std::vector<Index>& sources = {0},
                                  std::vector<std::string> before = {}) {
  for (Index number = numbers.begin; number < numbers.end; ++number) {
    for (const Index source : sources) before.push_back(chips(number, source));
  }
  return before;
}

TEST(Capture, APacketMayLagByTheWindowAndNoMore) {
  for (const Index lag : {4, 5}) {
    std::vector<std::string> datagrams = numbered({0, 40});
    std::rotate(datagrams.begin() + 20, datagrams.begin() + 21, datagrams.begin() + 21 + lag);
    const Captured got = run_capture({.format = "chips", .window = 4}, datagrams);
    EXPECT_EQ(got.stats.packets_late, lag - 4);
    EXPECT_EQ(got.stats.packets_missing, lag - 4);
    EXPECT_EQ(got.sequences.at(0).is_flagged({20}), lag == 5);
  }
}

TEST(Capture, AGapIsFilledUpToMaxGapAndThenBeginsASequence) {
  const auto after_gap = [](Index gap) {
    return run_capture({.format = "chips", .window = 4, .max_gap = 100},
                       numbered({20 + gap, 40 + gap}, {0}, numbered({0, 20})));
  };
  const Captured filled = after_gap(100);
  EXPECT_EQ(filled.sequences.size(), 1);
  EXPECT_EQ(filled.stats.packets_missing, 100);
  const Captured split = after_gap(101);
  EXPECT_EQ(split.sequences.at(1).header.time_tag, 121);
  EXPECT_EQ(split.stats.packets_missing, 0);
  EXPECT_EQ(split.stats.numbers_skipped, 101);
}

TEST(Capture, AStrayThatComesFirstOrLastIsNoSequence) {
  const Captured got =
      run_capture({.format = "chips"},
                  numbered({9000, 9001}, {0}, numbered({1000, 1016}, {0}, {chips(3000, 0)})));
  EXPECT_EQ(got.sequences.size(), 1);
  EXPECT_EQ(got.sequences.at(0).nframe(), 16);
  EXPECT_EQ(got.stats.invalid_stray, 2);
}

TEST(Capture, ASilentSourceIsNamed) {
  const Captured got = run_capture({.format = "chips", .nsrc = 3}, numbered({0, 50}, {0, 2}));
  EXPECT_THAT(got.stats.silent_sources, ElementsAre(1));
  EXPECT_THAT(got.log, HasSubstr("silent, and filled with flagged zeros: source 1"));
  EXPECT_EQ(got.stats.packets_missing, 50);
}

TEST(Capture, RefusesOptionsThatMakeNoSense) {
  EXPECT_ERROR(capture_block({.format = "chips"}), "exactly one of");
  EXPECT_ERROR(capture_block({.format = "chips", .listen = {"4000"}}), "not an address");
  EXPECT_ERROR(capture_block({.format = "chips", .listen = {"127.0.0.1:0"}, .nsrc = 0}),
               "nsrc is 0");
  EXPECT_ERROR(capture_block({.format = "drx", .listen = {"127.0.0.1:0"}, .nsrc = 3}), "nsrc of 4");
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  const Capture& first =
      chain.blocks.capture({.format = "chips", .listen = {"127.0.0.1:0"}, .socket_nbyte = 4096});
  EXPECT_ERROR(chain.blocks.capture({.format = "chips", .listen = first.addresses()}),
               "cannot listen there");
  EXPECT_EQ(pipeline.blocks().size(), 1U);
}

RawSequence voltages(Index nframe, Index nsource) {
  return {{"ci4",
           {{"time", streamed, Scale{100, {1, 25'000}}, "s"},
            {"freq", 2, Scale{50, {1, 40}}, "MHz"},
            {"station", 16 * nsource},
            {"pol", 2}}},
          pattern(nframe * nsource * 64, 0, 0)};
}

Value::Map send(const RawSequence& sequence, const TransmitOptions& options) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_raw_source(chain, sequence, 16);
  const Block& transmit = chain.blocks.transmit(options);
  pipeline.run();
  return transmit.counters();
}

// The packets are few enough for the smallest socket buffer that Linux gives by default.
TEST(Capture, TakesPacketsFromSocketsWithAndWithoutRunsIntoAnySpace) {
  const RawSequence sent = voltages(40, 4);
  for (int variant = 0; variant < 8; ++variant) {
    const CapturedLog log;
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    const Capture& capture =
        chain.blocks.capture({.format = "chips",
                              .listen = std::vector<std::string>(1 + variant % 2, "127.0.0.1:0"),
                              .nsrc = 4,
                              .gro = (variant & 2) != 0,
                              .space = variant % 3 == 0 ? Space::cuda : Space::system});
    const auto& collector = chain.add<RawCollector>();
    auto running = std::async(std::launch::async, [&] { pipeline.run(); });
    const Value::Map counters = send(sent, {.format = "chips",
                                            .to = capture.addresses(),
                                            .reorder = 9,
                                            .segment = (variant & 4) != 0});
    wait_until([&] { return capture.stats().packets_good == 160; });
    pipeline.shutdown();
    running.get();
    EXPECT_EQ(counters.at("packets_sent").as_integer(), 160);
    EXPECT_TRUE(collector.sequences.at(0).bytes == sent.bytes) << variant;
    EXPECT_EQ(status_of(pipeline, capture.name()).counters.at("packets_good").as_integer(), 160);
  }
}

TEST(Capture, TheWindowKeepsItsPacketsInAnySpaceAndStorage) {
  const TemporaryFolder folder;
  const RawSequence sent = voltages(30'000, 2);
  const std::string file = folder.path() + "/packets";
  send(sent, {.format = "chips", .file = file, .reorder = 300});
  for (const Space space : {Space::system, Space::cuda, Space::cuda_host}) {
    for (const RingStorage storage : {RingStorage::automatic, RingStorage::ghost}) {
      Pipeline pipeline({.ring_storage = storage});
      BlockChainer chain(pipeline);
      chain.blocks.capture({.format = "chips", .files = {file}, .nsrc = 2, .space = space});
      const auto& collector = chain.add<RawCollector>();
      pipeline.run();
      EXPECT_TRUE(collector.sequences.at(0).bytes == sent.bytes) << to_string(space);
    }
  }
}

TEST(Capture, CountsWhatTheKernelHadNoRoomFor) {
  const CapturedLog log;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  const Capture& capture = chain.blocks.capture(
      {.format = "chips", .listen = {"127.0.0.1:0"}, .socket_nbyte = 16 << 10, .gro = false});
  chain.add<RawCollector>();
  send(voltages(500, 1), {.format = "chips", .to = capture.addresses(), .segment = false});
  auto running = std::async(std::launch::async, [&] { pipeline.run(); });
  wait_until([&] { return capture.stats().packets_good + capture.stats().kernel_drops == 500; });
  pipeline.shutdown();
  running.get();
  EXPECT_GT(capture.stats().kernel_drops, 100);
  EXPECT_THAT(log.text(), HasSubstr("dropped by the kernel"));
}

}  // namespace
}  // namespace bifrost::test
