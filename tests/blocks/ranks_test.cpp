#include <bifrost/blocks/ranks/job/member.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <future>
#include <latch>

namespace bifrost::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// The ranks of a job, within this process.
struct Job {
  explicit Job(Index nrank) {
    for (const auto& transport : detail::ranks::local_transports(static_cast<int>(nrank))) {
      Pipeline& pipeline =
          pipelines.emplace_back(PipelineOptions{.nthread = 1, .publish_status = false});
      detail::ranks::Member::of(detail::Graph::of(pipeline), transport);
      chains.emplace_back(pipeline);
    }
  }

  /// Each rank's error, or an empty text.
  std::vector<std::string> run() {
    std::vector<std::future<void>> runs;
    for (Pipeline& each : pipelines)
      runs.push_back(std::async(std::launch::async, [&] { each.run(); }));
    std::vector<std::string> errors(runs.size());
    for (std::size_t i = 0; i < runs.size(); ++i) {
      try {
        runs[i].get();
      } catch (const Error& error) {
        errors[i] = error.what();
      }
    }
    return errors;
  }

  CapturedLog log;
  std::deque<Pipeline> pipelines;
  std::deque<BlockChainer> chains;
};

Header array_header(Index nchan, Index nstation, Index start_frame, Index gulp_nframe = 4) {
  const Rational step(1, 24'000);
  return {.dtype = "ci8",
          .axes = {{"time", streamed, Scale{1'700'000'000 + step * start_frame, step}, "s"},
                   {"freq", nchan, Scale{80, Rational(-1, 40)}, "MHz"},
                   {"station", nstation}},
          .name = "sky",
          .time_tag = 7,
          .gulp_nframe = gulp_nframe,
          .keys = {{"telescope", "ours"}}};
}

/// What one rank has of an array: some stations, and sequences that start at those frames.
struct Part {
  Index nstation;
  std::vector<Sequence> sequences{};
  std::vector<Index> starts{};

  Index nframe_of(std::size_t i) const {
    return sequences[i].data.shape[sequences[i].header.frame_axis()];
  }
};

// One timeline, cut wherever no sequence runs on from one frame to the next.
std::vector<Range> stretches_of(const std::vector<Part>& parts) {
  std::vector<Range> all;
  for (const Part& part : parts) {
    for (std::size_t i = 0; i < part.starts.size(); ++i)
      all.push_back({part.starts[i], part.starts[i] + part.nframe_of(i)});
  }
  std::ranges::sort(all, {}, &Range::begin);
  std::vector<Range> joined;
  for (const Range& range : all) {
    if (joined.empty() || range.begin >= joined.back().end) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

Sequence expected_stretch(const std::vector<Part>& parts, Range frames, Range channels,
                          bool has_ringlets) {
  Index nstation = 0;
  for (const Part& part : parts) nstation += part.nstation;
  Sequence result{array_header(channels.size(), nstation, frames.begin), {}};
  result.header.axes[1].scale->offset = 80 - Rational(channels.begin, 40);
  if (has_ringlets) std::swap(result.header.axes[0], result.header.axes[1]);
  const int time = has_ringlets ? 1 : 0;
  std::map<const Sequence*, Tensor> missing;
  result.data = Tensor(result.header.shape(frames.size()), [&](const Shape& at) {
    Shape own = at;
    own[1 - time] += channels.begin;
    const Part* part = parts.data();
    for (; own[2] >= part->nstation; ++part) own[2] -= part->nstation;
    for (std::size_t i = 0; i < part->starts.size(); ++i) {
      own[time] = frames.begin + at[time] - part->starts[i];
      if (own[time] < 0 || own[time] >= part->nframe_of(i)) continue;
      const Sequence& sequence = part->sequences[i];
      if (!missing.contains(&sequence)) missing[&sequence] = sequence.missing();
      if (const double share = missing[&sequence][own].real(); share > 0)
        result.gaps.push_back({{at, {1, 1, 1}}, share});
      return sequence.data[own];
    }
    result.gaps.push_back({{at, {1, 1, 1}}});
    return Number();
  });
  return result;
}

TEST(RankProperties, ACornerTurnPutsEachSampleAtItsTimeAndFlagsTheRest) {
  for_random_cases([](Random& random) {
    const Index nrank = pick(random, 1, 4);
    const Index nchan = pick(random, nrank, 6);
    const bool has_ringlets = pick(random, 0, 3) == 0;
    Job job(nrank);
    std::vector<Part> parts;
    std::vector<const Collector*> collectors;
    for (BlockChainer& chain : job.chains) {
      Part& part = parts.emplace_back(Part{pick(random, 1, 3)});
      for (Index start = 0, count = pick(random, 1, 3); count > 0; --count) {
        start += pick_one<Index>(random, {0, 0, 1, 5, 10, 30});
        Header header = array_header(nchan, part.nstation, start, pick(random, 1, 8));
        if (has_ringlets) std::swap(header.axes[0], header.axes[1]);
        const Index nframe = pick_one<Index>(random, {1, 10, 10, 17});
        part.sequences.push_back(random_sequence(random, header, nframe));
        part.starts.push_back(std::exchange(start, start + nframe));
      }
      add_source(chain, part.sequences, {}, ring_space(random));
      chain.blocks.corner_turn(
          {.space = ring_space(random)},
          {.gulp_nframe = pick_one<std::optional<Index>>(random, {std::nullopt, 3})});
      collectors.push_back(&chain.add<Collector>());
    }
    std::string faults = detail::join(job.run(), "");
    for (Index rank = 0; rank < nrank && faults.empty(); ++rank) {
      std::vector<Sequence> expected;
      for (const Range frames : stretches_of(parts)) {
        expected.push_back(expected_stretch(
            parts, frames, {nchan * rank / nrank, nchan * (rank + 1) / nrank}, has_ringlets));
      }
      faults = difference(collectors[rank]->sequences, expected);
    }
    return faults;
  });
}

TEST(RankProperties, WhatIsScatteredAndGatheredOrSentComesBackTheSame) {
  for_random_cases([](Random& random) {
    const Index nworker = pick(random, 1, 3);
    std::vector<Sequence> sequences;
    const bool has_times = pick(random, 0, 1) == 0;
    for (Index count = pick(random, 0, 3); count > 0; --count) {
      // Time may stand still or go back between them.
      Header header = array_header(pick(random, 3, 7), 3, pick(random, 0, 1), pick(random, 1, 9));
      header.dtype = pick_one<DType>(random, {"ci4", "f64"});
      header.axes[2].names = {"a", "b", "c"};
      if (!has_times) header.axes[0] = {"time"};
      sequences.push_back(random_sequence(random, header, pick(random, 0, 40)));
    }
    const auto axis = pick_one<std::string>(random, {"freq", "station"});
    Job job(nworker + 1);
    BlockChainer& hub = job.chains[0];
    add_source(hub, sequences);
    hub.blocks.scatter({"out", axis});
    hub.blocks.send({"whole"});
    hub.blocks.gather({"back", axis});
    std::vector<const Collector*> collectors{&hub.add<Collector>()};
    for (Index rank = 1; rank <= nworker; ++rank) {
      BlockChainer& chain = job.chains[rank];
      chain.blocks.receive({"out"}, {.gulp_nframe = pick(random, 1, 12)});
      chain.blocks.send({"back"}, {.gulp_nframe = pick(random, 1, 12)});
      chain.blocks.receive({"whole"});
      collectors.push_back(&chain.add<Collector>());
    }
    std::string faults = detail::join(job.run(), "");
    for (const Collector* collector : collectors)
      faults += difference(collector->sequences, sequences);
    return faults;
  });
}

Sequence zeros(const Header& header, Index nframe = 8) {
  return {header, Tensor(header.shape(nframe), [](const Shape&) { return 0; })};
}

struct Gathered {
  std::vector<std::string> errors;
  std::vector<Sequence> sequences;
};

Gathered gather_two(const std::function<void(Header&)>& change, const std::string& axis) {
  Job job(2);
  Header header = array_header(4, 2, 0);
  for (BlockChainer& chain : job.chains) {
    add_source(chain, {zeros(header)});
    chain.blocks.send({"x"});
    change(header);
  }
  job.chains[0].blocks.gather({"x", axis});
  const Collector& collector = job.chains[0].add<Collector>();
  return {job.run(), collector.sequences};
}

TEST(Ranks, PiecesLieInTheOrderOfTheirCoordinatesAndKeepOnlyCommonKeys) {
  const Gathered result = gather_two(
      [](Header& header) {
        header.axes[1].scale->offset += Rational(1, 10);
        header.keys = {{"telescope", "theirs"}};
      },
      "freq");
  const Header& whole = result.sequences.at(0).header;
  EXPECT_EQ(whole.axes[1], (Axis{"freq", 8, Scale{Rational(801, 10), Rational(-1, 40)}, "MHz"}));
  EXPECT_TRUE(whole.keys.empty());
}

TEST(Ranks, PiecesThatWouldBeMislabelledAreRefusedOnEveryRank) {
  const auto errors = [](const std::function<void(Header&)>& change, const char* axis = "station") {
    return gather_two(change, axis).errors;
  };
  EXPECT_THAT(errors([](Header& h) { h.axes[0].scale->offset += Rational(1, 96'000); }),
              Each(HasSubstr("rank 1 start 0.25 of a frame after those of rank 0")));
  EXPECT_THAT(errors([](Header& h) { h.axes[0].scale->step *= 2; }), Each(HasSubstr("apart")));
  EXPECT_THAT(errors([](Header& h) { h.dtype = "ci4"; }), Each(HasSubstr("and ci4 [time")));
  EXPECT_THAT(errors([](Header& h) { h.sideband = -1; }), Each(HasSubstr("opposite sidebands")));
  EXPECT_THAT(errors([](Header& h) { h.axes[1].scale->offset += 1; }),
              Each(HasSubstr("on axis 'freq', 4 from 80, -0.025 MHz apart and 4 from 81")));
  EXPECT_THAT(errors([](Header&) {}, "freq"), Each(HasSubstr("do not follow one another")));
  EXPECT_THAT(errors([](Header&) {}, "time"), Each(HasSubstr("is the frame axis")));
}

TEST(Ranks, LinksThatDoNotFitTogetherAreRefusedBeforeDataFlow) {
  const auto errors = [](const std::vector<std::pair<std::string, Value::Map>>& steps) {
    Job job(std::ssize(steps));
    for (std::size_t rank = 0; rank < steps.size(); ++rank) {
      add_source(job.chains[rank], {zeros(array_header(1, 1, 0))});
      job.chains[rank].add(steps[rank].first, steps[rank].second);
    }
    return job.run();
  };
  const Value::Map plain{{"link", "beams"}};
  const Value::Map cut{{"link", "beams"}, {"axis", "freq"}};
  EXPECT_THAT(
      errors({{"send", plain}, {"receive", {{"link", "beans"}}}}),
      Each("link 'beams' is sent by rank 0, but no rank receives it: did you mean 'beans'?"));
  EXPECT_THAT(errors({{"receive", plain}, {"receive", plain}}),
              Each(HasSubstr("awaited by ranks 0-1, but no rank sends it")));
  EXPECT_THAT(errors({{"send", plain}, {"send", plain}, {"receive", plain}}),
              Each(HasSubstr("rank 2 must gather it")));
  EXPECT_THAT(errors({{"send", plain}, {"scatter", cut}, {"gather", cut}}),
              Each(HasSubstr("sent whole by rank 0, but scattered by rank 1")));
  EXPECT_THAT(errors({{"scatter", cut}, {"receive", plain}, {"receive", plain}}),
              Each(HasSubstr("too short for 2 ranks")));

  Job circle(2);
  for (const int rank : {0, 1}) {
    circle.chains[rank].blocks.receive({rank == 0 ? "a" : "b"});
    circle.chains[rank].blocks.copy();
    circle.chains[rank].blocks.send({rank == 0 ? "b" : "a"});
  }
  EXPECT_THAT(circle.run(), Each("there is a loop among the links 'a', 'b'"));

  Job job(1);
  add_source(job.chains[0], {});
  job.chains[0].blocks.corner_turn({});
  EXPECT_ERROR(job.chains[0].blocks.corner_turn({}), "give each link a name of its own");
}

// One frame to a gulp, each full of its own number plus one.
void add_endless(BlockChainer& chain, const std::function<bool(Index frame)>& goes_on) {
  Header header = array_header(1, 1024, 0, 1);
  header.dtype = "i64";
  chain.source(header, [=](WriteGulp& out) {
    std::ranges::fill(out.values<Index>(), out.first_frame() + 1);
    return goes_on(out.first_frame()) ? 1 : 0;
  });
}

TEST(Ranks, AFailureEndsEveryRankWithItsCause) {
  Job job(4);
  add_endless(job.chains[1], [](Index) { return true; });
  job.chains[1].blocks.send({"x"});
  job.chains[2].blocks.receive({"x"});
  job.chains[2].sink([](const ReadGulp& in) {
    if (in.first_frame() == 100) throw Error("the disk is full");
  });
  add_endless(job.chains[3], [](Index) { return true; });
  const auto hearsay =
      AllOf(HasSubstr("rank 2 on "), HasSubstr("has failed: sink_0: the disk is full"));
  EXPECT_THAT(job.run(), ElementsAre(hearsay, hearsay,
                                     testing::StartsWith("sink_0: the disk is full"), hearsay));
}

TEST(Ranks, ASlowReceiverHoldsItsSenderAndAStopAnywhereDrainsAll) {
  Job job(3);
  std::atomic<Index> nmade = 0;
  add_endless(job.chains[0], [&](Index) { return ++nmade > 0; });
  job.chains[0].blocks.send({"x"});
  job.chains[1].blocks.receive({"x"});
  Index most_ahead = 0;
  job.chains[1].sink([&](const ReadGulp& in) {
    if (in.first_frame() == 0) wait_until([&] { return nmade > 128; });
    if (in.first_frame() % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    most_ahead = std::max(most_ahead, nmade - in.first_frame());
    if (in.first_frame() == 2000) job.pipelines[2].shutdown();
  });
  EXPECT_THAT(job.run(), Each(""));
  // The two rings, and the messages that need no confirmation.
  EXPECT_LE(most_ahead, 128 + 32 + 32 + 2);
  EXPECT_EQ(status_of(job.pipelines[1], "sink_0").frames_in, nmade);
}

TEST(Ranks, ARankThatFallsSilentIsFlaggedAndRejoinsAtItsTrueTime) {
  Job job(2);
  std::latch is_missed(1);
  std::latch is_back(1);

  std::atomic<bool> has_rejoined = false;
  add_endless(job.chains[0], [&](Index frame) {
    if (frame == 50) is_back.wait();
    return frame < 50;
  });
  add_endless(job.chains[1], [&](Index frame) {
    if (frame == 10) is_missed.wait();
    return frame < 60;
  });
  for (BlockChainer& chain : job.chains) chain.blocks.send({"x"});
  job.chains[0].blocks.gather({.link = "x", .axis = "station", .timeout_s = 0.05});
  Index nwrong = 0;
  Index nflagged = 0;
  job.chains[0].sink([&](const ReadGulp& in) {
    for (const Index station : {0, 1024}) {
      const bool is_flagged = missing_share(in.gaps(), in.box().with(2, station, 1024)) == 1;
      nwrong += in.values<Index>()[station] == (is_flagged ? 0 : in.first_frame() + 1) ? 0 : 1;
      nflagged += is_flagged ? 1 : 0;
      if (station > 0 && in.first_frame() == 59) has_rejoined = !is_flagged;
    }
    if (in.first_frame() == 49) is_missed.count_down();
    if (in.first_frame() == 59) is_back.count_down();
  });
  EXPECT_THAT(job.run(), Each(""));
  EXPECT_EQ(nwrong, 0);
  EXPECT_TRUE(has_rejoined);
  EXPECT_GE(nflagged, 50);
  const BlockStatus gather = status_of(job.pipelines[0], "gather_0");
  EXPECT_EQ(gather.lost, nflagged);
  EXPECT_EQ(gather.counters.at("frames_not_kept"), Value(nflagged - 10));
  EXPECT_THAT(job.log.text(), HasSubstr("is flagged, because it is too late"));
}

}  // namespace
}  // namespace bifrost::test
