#include <unistd.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <future>
#include <latch>

namespace bifrost::test {
namespace {

const std::string stream_name = "stream-" + std::to_string(getpid());

/// A writer and a reader, as two processes would have them.
struct TwoPipelines {
  CapturedLog log;
  Pipeline writer;
  Pipeline reader;
  BlockChainer writing{writer};
  BlockChainer reading{reader};

  void run() {
    auto written = std::async(std::launch::async, [&] { writer.run(); });
    reader.run();
    written.get();
  }
  Index counter(const std::string& name) const {
    return status_of(reader, "attach_0").counters.at(name).as_integer();
  }
  void await_frames_written(Index nframe) const {
    wait_until([&] { return writer.status().blocks.front().frames_out >= nframe; });
  }
};

// Frames of 64 KiB that hold their own numbers, one to a gulp. `before` is called for each.
void add_numbered(BlockChainer& chain, Index nframe, const std::function<void(Index)>& before) {
  chain.source({.dtype = "i64",
                .axes = {{"time", streamed, Scale{1000, Rational(1, 3)}, "s"}, {"x", 8192}},
                .gulp_nframe = 1},
               [=](WriteGulp& out) {
                 before(out.first_frame());
                 std::ranges::fill(out.values<Index>(), out.first_frame());
                 if (out.first_frame() % 7 == 0) out.flag({out.box(), 0.5});
                 return out.first_frame() < nframe ? 1 : 0;
               });
}

TEST(SharingProperties, AStreamArrivesAsItWasWritten) {
  for_random_cases([](Random& random) {
    std::vector<Sequence> sequences;
    for (Index number = pick(random, 0, 3); number > 0; --number) {
      Header header{.dtype = pick_one<DType>(random, {"ci4", "i16", "f32"}),
                    .axes = {{"time", streamed, Scale{number, Rational(1, 7)}, "s"},
                             {"freq", pick(random, 1, 40), Scale{1400, -1}, "MHz"}},
                    .name = "scan" + std::to_string(number),
                    .time_tag = number,
                    .gulp_nframe = pick(random, 1, 20),
                    .keys = {{"telescope", "ours"}}};
      if (pick(random, 0, 2) == 0) std::swap(header.axes[0], header.axes[1]);
      sequences.push_back(random_sequence(random, header, pick(random, 0, 300)));
    }
    TwoPipelines both;
    add_source(both.writing, sequences, {}, ring_space(random));
    if (pick(random, 0, 2) == 0) {
      both.writing.views.rename_axis("freq", "channel");
      for (Sequence& each : sequences) each.header.axis("freq").label = "channel";
    }
    both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1}, {.buffer_factor = 1});
    both.reading.blocks.attach(
        {.ring_name = stream_name, .timeout_s = 1e6, .copy = pick(random, 0, 3) == 0});
    std::vector<const Collector*> collectors;
    for (Index i = pick(random, 1, 2); i > 0; --i) {
      const auto scope = both.reader.scope(
          {.gulp_nframe = pick(random, 1, 30), .buffer_factor = pick(random, 1, 3)});
      collectors.push_back(&both.reading.add<Collector>());
    }
    both.run();
    std::string faults;
    for (const Collector* collector : collectors)
      faults += difference(collector->sequences, sequences);
    return faults;
  });
}

TEST(Sharing, FramesAreCopiedOnlyIfTheSharedRingIsTooSmall) {
  for (const Index gulp_nframe : {8, 200}) {
    TwoPipelines both;
    add_numbered(both.writing, 600, [](Index) {});
    both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1});
    both.reading.blocks.attach({stream_name, "", 1e6});
    Index nright = 0;
    both.reading.sink(
        [&](const ReadGulp& in) {
          for (Index i = 0; i < in.nframe(); ++i)
            nright += in.values<Index>()[i * 8192 + 8191] == in.first_frame() + i ? 1 : 0;
        },
        {.gulp_nframe = gulp_nframe});
    both.run();
    EXPECT_EQ(nright, 600);
    EXPECT_EQ(both.counter("frames_copied"), gulp_nframe == 8 ? 0 : 600);
    EXPECT_EQ(status_of(both.writer, "share_0").frames_in, 600);
  }
}

TEST(Sharing, ALateReaderGetsTrueTimesAndGapsFromTheNewestFrame) {
  for (const bool copy : {false, true}) {
    TwoPipelines both;
    add_numbered(both.writing, 320, [&](Index frame) {
      if (frame == 300)
        wait_until([&] { return status_of(both.reader, "attach_0").nsequence > 0; });
    });
    both.writing.blocks.share({stream_name});
    both.reading.blocks.attach({.ring_name = stream_name, .copy = copy});
    both.reading.blocks.slice({.axis = "x", .end = 1});
    const Collector& collector = both.reading.add<Collector>();
    auto written = std::async(std::launch::async, [&] { both.writer.run(); });
    both.await_frames_written(300);
    both.reader.run();
    written.get();
    const Sequence& seen = collector.sequences.at(0);
    EXPECT_EQ(seen.header.axes[0].scale, (Scale{1100, Rational(1, 3)}));
    EXPECT_THAT(seen.header.name, testing::EndsWith("+300"));
    EXPECT_EQ(
        difference(
            seen.data,
            Tensor({20, 1}, [](const Shape& at) { return 300.0 + static_cast<double>(at[0]); })),
        "");
    EXPECT_EQ(difference(seen.missing(),
                         Tensor({20, 1},
                                [](const Shape& at) { return (300 + at[0]) % 7 == 0 ? 0.5 : 0; })),
              "");
  }
}

TEST(Sharing, AReaderThatStopsLeavesTheWriterToGoOn) {
  TwoPipelines both;
  std::latch has_left(1);
  add_numbered(both.writing, 1000, [&](Index frame) {
    if (frame == 5) has_left.wait();
  });
  both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1});
  both.reading.blocks.attach({stream_name, "", 1e6});
  both.reading.sink([&](const ReadGulp& in) {
    if (in.first_frame() == 4) both.reader.shutdown();
  });
  auto written = std::async(std::launch::async, [&] { both.writer.run(); });
  both.reader.run();
  has_left.count_down();
  written.get();
  EXPECT_EQ(status_of(both.reader, "sink_0").frames_in, 5);
  EXPECT_EQ(status_of(both.writer, "source_0").frames_out, 1000);
}

TEST(Sharing, AWriterThatMayNotBeHeldOverrunsItsReaderWhichFlagsThat) {
  TwoPipelines both;
  std::latch has_caught_up(1);
  add_numbered(both.writing, 1000, [&](Index frame) {
    if (frame == 1000) has_caught_up.wait();
  });
  both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1}, {.guarantee = false});
  both.reading.blocks.attach({stream_name, "", 1e6});
  Index nflagged = 0;
  Index nwrong = 0;
  both.reading.sink([&](const ReadGulp& in) {
    both.await_frames_written(1000);
    const bool is_lost = missing_share(in.gaps(), in.box()) == 1;
    nflagged += is_lost ? 1 : 0;
    nwrong += 8192 - std::ranges::count(in.values<Index>(), is_lost ? 0 : in.first_frame());
    if (in.first_frame() == 999) has_caught_up.count_down();
  });
  both.run();
  EXPECT_EQ(nwrong, 0);
  EXPECT_GT(nflagged, 700);
  EXPECT_EQ(status_of(both.reader, "attach_0").lost, nflagged);
  EXPECT_THAT(both.log.text(), testing::HasSubstr("lets no reader hold its writer back"));
}

TEST(Sharing, APipelineThatReadsWhatItSharesCanBeStopped) {
  TwoPipelines both;
  add_numbered(both.writing, Index{1} << 40, [](Index) {});
  both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1});
  both.writing.blocks.attach({stream_name, "", 1e6});
  both.writing.sink([&](const ReadGulp&) { both.writer.shutdown(); });
  both.writer.run();
  EXPECT_GT(status_of(both.writer, "sink_0").frames_in, 0);
}

TEST(Sharing, WhatAWriterLeavesBehindIsCounted) {
  TwoPipelines both;
  std::latch has_begun(1);
  add_numbered(both.writing, 100, [&](Index frame) {
    if (frame == 1) has_begun.wait();
  });
  both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1});
  both.reading.blocks.attach({stream_name, "", 1e6}, {.guarantee = false});
  both.reading.sink([&](const ReadGulp& in) {
    if (in.first_frame() == 0) has_begun.count_down();
    wait_until([&] { return both.writer.status().state == "ended"; });
  });
  both.run();
  const Index nread = status_of(both.reader, "sink_0").frames_in;
  EXPECT_EQ(nread + status_of(both.reader, "attach_0").lost, 100);
}

TEST(Sharing, AWriterThatFailsFailsItsReader) {
  TwoPipelines both;
  add_numbered(both.writing, 1000, [](Index frame) {
    if (frame == 500) throw Error("no signal");
  });
  both.writing.blocks.share({.ring_name = stream_name, .await_readers = 1});
  both.reading.blocks.attach({stream_name, "", 1e6});
  both.reading.sink([](const ReadGulp&) {});
  EXPECT_ERROR(both.run(), "has failed or was cancelled");
}

}  // namespace
}  // namespace bifrost::test
