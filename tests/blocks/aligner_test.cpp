#include <fmt/format.h>

#include <bifrost/blocks/ranks/links/aligner.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <thread>

namespace bifrost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Two senders whose messages the test posts itself, so that it decides what has come when.
class TwoLanes : public testing::Test {
 protected:
  static constexpr int tag = 2;

  void announce(int rank, Index start, const std::function<void(Header&)>& change = {}) {
    const Rational step(1, 24'000);
    Header header{.dtype = "i64",
                  .axes = {{"time", streamed, Scale{1'700'000'000 + step * start, step}, "s"},
                           {"freq", 1, Scale{80, Rational(-1, 40)}, "MHz"},
                           {"station", 1}},
                  .gulp_nframe = 1,
                  .keys = {{"telescope", "ours"}}};
    if (change) change(header);
    next_[rank] = start;
    tell(rank, {{"header", header.to_map()}});
  }
  /// Each holds its own number plus one.
  void send(int rank, Index nframe) {
    for (; nframe > 0; --nframe) {
      const Index value = ++next_[rank];
      detail::ranks::Outbox(*transports_[rank])
          .post(0, tag, std::as_bytes(std::span(&value, 1)), nullptr);
    }
  }
  void end(int rank, const char* what = "sequence", bool stopped = false) {
    tell(rank, {{"end", what}, {"stopped", stopped}});
  }
  void finish(int rank) {
    end(rank);
    end(rank, "stream");
  }

  /// For each sequence: its start, its channel, its key, and a letter for each frame. That is B if
  /// both ranks have their true value, 0 or 1 if only that has and the other is flagged, or else X.
  /// `before` is called ahead of each frame, with the number of all frames so far.
  std::vector<std::string> gathered(std::optional<double> timeout_s,
                                    const std::function<void(Index)>& before = {}) {
    detail::ranks::Aligner aligner(*transports_[0], {tag, {0, 1}, {0}},
                                   {"gather", "station", timeout_s, {}, false}, totals);
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    chain.add<AlignerSource>(aligner, before, nsequence_ended);
    const Collector& collector = chain.add<Collector>();
    pipeline.run();
    std::vector<std::string> result;
    for (const Sequence& each : collector.sequences) {
      const Scale& times = *each.header.axes[0].scale;
      const Index start = ((times.offset - 1'700'000'000) / times.step).round();
      std::string text =
          fmt::format("{} {} {} ", start, each.header.axes[1].scale->offset.to_string(),
                      find(each.header.keys, "telescope").to_json());
      const Tensor missing = each.missing();
      for (Index frame = 0; frame < each.data.shape[0]; ++frame) {
        std::string states;
        for (const Index rank : {0, 1}) {
          const Number value = each.data[{frame, 0, rank}];
          const bool is_flagged = missing[{frame, 0, rank}] == 1.0;
          states += value != static_cast<double>(is_flagged ? 0 : start + frame + 1) ? 'X'
                    : is_flagged                                                     ? '-'
                                                                                     : '+';
        }
        text += states == "++" ? 'B' : states == "+-" ? '0' : states == "-+" ? '1' : 'X';
      }
      result.push_back(text);
    }
    return result;
  }

  CapturedLog log;
  detail::ranks::Aligner::Totals totals;
  std::atomic<int> nsequence_ended = 0;

 private:
  class AlignerSource final : public SourceBlock {
   public:
    AlignerSource(detail::ranks::Aligner& aligner, std::function<void(Index)> before,
                  std::atomic<int>& nended)
        : aligner_(aligner), before_(std::move(before)), nended_(nended) {}
    void on_sequence_end() override { ++nended_; }
    std::optional<Header> next_sequence() override { return aligner_.next_sequence(); }
    Index on_data(WriteGulp& out) override {
      if (before_ && std::exchange(told_, nframe_) != nframe_) before_(nframe_);
      const Index nframe = aligner_.fill(out);
      nframe_ += nframe;
      return nframe;
    }

   private:
    detail::ranks::Aligner& aligner_;
    std::function<void(Index)> before_;
    std::atomic<int>& nended_;
    Index nframe_ = 0;
    Index told_ = -1;
  };

  void tell(int rank, const detail::ranks::Note& note) {
    detail::ranks::Outbox outbox(*transports_[rank]);
    outbox.post(0, tag, {}, nullptr);
    outbox.post(0, tag, note);
  }

  std::vector<std::shared_ptr<detail::ranks::Transport>> transports_ =
      detail::ranks::local_transports(2);
  std::array<Index, 2> next_{};
};

void retune(Header& header) { header.axes[1].scale->offset = 90; }
void rename(Header& header) { header.keys["telescope"] = "new"; }

TEST_F(TwoLanes, NewKeysStartASequenceAndHoldOnlyWhereAllAgree) {
  for (const int rank : {0, 1}) {
    announce(rank, 0);
    send(rank, 3 + 2 * rank);
    end(rank);
    announce(rank, 3 + 2 * rank, rename);
    send(rank, 5 - 2 * rank);
    finish(rank);
  }
  EXPECT_THAT(gathered({}), ElementsAre("0 80 \"ours\" BBB", "3 80 null BB", "5 80 \"new\" BBB"));
}

TEST_F(TwoLanes, ARetuningNeedNotComeAtOnce) {
  for (const int rank : {0, 1}) {
    announce(rank, 0);
    send(rank, 3 + 2 * rank);
    end(rank);
    announce(rank, 3 + 2 * rank, retune);
    send(rank, 5 - 2 * rank);
    finish(rank);
  }
  EXPECT_THAT(gathered({}), ElementsAre("0 80 \"ours\" BBB11", "3 90 \"ours\" 00BBB"));
  EXPECT_EQ(totals.ndropped, 0);
}

TEST_F(TwoLanes, ARankThatIsSilentThroughARetuningRejoins) {
  announce(0, 0);
  announce(1, 0);
  send(0, 3);
  send(1, 1);
  end(0);
  announce(0, 3, retune);
  send(0, 5);
  finish(0);
  const auto come_back = [&](Index nframe) {
    if (nframe != 5) return;
    send(1, 2);
    end(1);
    announce(1, 3, retune);
    send(1, 5);
    finish(1);
  };
  EXPECT_THAT(gathered(0.001, come_back), ElementsAre("0 80 \"ours\" B00", "3 90 \"ours\" 00BBB"));
  EXPECT_EQ(totals.ndropped, 4);
}

TEST_F(TwoLanes, ALateRankThatKeepsPaceIsWaitedForAgain) {
  announce(0, 0);
  announce(1, 0);
  send(0, 4);
  finish(0);
  std::jthread laggard;
  const auto lag = [&](Index nframe) {
    if (nframe != 1) return;
    send(1, 1);
    laggard = std::jthread([&] {
      wait_until([&] { return totals.ndropped == 1; });
      send(1, 3);
      finish(1);
    });
  };
  EXPECT_THAT(gathered(2, lag), ElementsAre("0 80 \"ours\" 0BBB"));
}

TEST_F(TwoLanes, UnderATimeoutASequenceWithAWrongClockIsDropped) {
  announce(0, 0);
  send(0, 8);
  finish(0);
  for (const Index start : {0, 900'000'000, 6}) {
    announce(1, start);
    send(1, 2);
    end(1);
  }
  end(1, "stream");
  const auto pause = [](Index) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
  EXPECT_THAT(gathered(0.001, pause), ElementsAre("0 80 \"ours\" BB0000BB"));
  EXPECT_EQ(totals.ndropped, 2);
}

TEST_F(TwoLanes, ALateRanksBacklogIsNotGivenAsASequenceOfThePast) {
  announce(1, 0);
  for (const Index start : {0, 10}) {
    announce(0, start);
    send(0, 2);
    end(0);
  }
  end(0, "stream");
  const auto come_back = [&](Index nframe) {
    if (nframe != 4) return;
    end(1);
    announce(1, 10);
    send(1, 4);
    finish(1);
  };
  EXPECT_THAT(gathered(0.001, come_back),
              ElementsAre("0 80 \"ours\" 00", "10 80 \"ours\" 00", "12 80 \"ours\" 11"));
  EXPECT_EQ(totals.ndropped, 2);
}

TEST_F(TwoLanes, ADroppedSequenceGoesOnOnceTheOthersHaveEnded) {
  announce(0, 0);
  announce(1, 0);
  send(0, 1);
  end(0);
  announce(0, 1, retune);
  send(0, 2);
  send(1, 5);
  finish(1);
  std::jthread live([&] {
    wait_until([&] { return nsequence_ended == 1; });
    send(0, 3);
    finish(0);
  });
  const auto pause = [](Index) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
  EXPECT_THAT(gathered(0.001, pause), ElementsAre("0 80 \"ours\" B1111", "3 90 \"ours\" 000"));
}

TEST_F(TwoLanes, ARankThatHasEndedTakesNoKeyFromLaterSequences) {
  for (const int rank : {0, 1}) {
    announce(rank, 0);
    send(rank, 2);
    end(rank);
  }
  end(1, "stream");
  announce(0, 5, rename);
  send(0, 2);
  finish(0);
  EXPECT_THAT(gathered({}), ElementsAre("0 80 \"ours\" BB", "5 80 \"new\" 00"));
}

TEST_F(TwoLanes, ALateRankFindsItsPlaceInABandThatHasStepped) {
  const auto at = [](Rational place) {
    return [=](Header& header) { header.axes[2] = {"station", 1, Scale{place, 1}, "m"}; };
  };
  for (const int rank : {0, 1}) {
    announce(rank, 0, at(rank));
    send(rank, 1);
    end(rank);
  }
  announce(0, 1, at(2));
  send(0, 3);
  finish(0);
  const auto come_back = [&](Index nframe) {
    if (nframe != 2) return;
    announce(1, 1, at(3 + Rational(1, 1'000'000)));
    send(1, 3);
    finish(1);
  };
  EXPECT_THAT(gathered(0.001, come_back), ElementsAre("0 80 \"ours\" B", "1 80 \"ours\" 0BB"));
}

TEST_F(TwoLanes, AStopBeforeARanksFirstHeaderIsNoFailure) {
  announce(0, 0);
  send(0, 3);
  finish(0);
  end(1, "stream", true);
  EXPECT_THAT(gathered({}), testing::IsEmpty());
  EXPECT_EQ(totals.ndropped, 3);
  EXPECT_THAT(log.text(), HasSubstr("rank 1 has ended without data"));
}

TEST_F(TwoLanes, ATimeoutNeedsTimes) {
  for (const int rank : {0, 1})
    announce(rank, 0, [](Header& header) { header.axes[0] = {"time"}; });
  EXPECT_ERROR(gathered(1), "timeout_s needs frames with times");
}

TEST_F(TwoLanes, NumberedStationsWithAHoleAreRefused) {
  announce(0, 0, [](Header& header) { header.axes[2].scale = Scale{8, 1}; });
  announce(1, 0, [](Header& header) { header.axes[2].scale = Scale{0, 1}; });
  EXPECT_ERROR(gathered({}), "do not follow one another on axis 'station'");
}

}  // namespace
}  // namespace bifrost::test
