#include <bifrost/blocks/pipeline/status/rates.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <thread>

namespace bifrost::test {
namespace {

using testing::HasSubstr;

/// Runs a pipeline beside the test, until it goes out of scope.
class Running {
 public:
  explicit Running(Pipeline& pipeline) : pipeline_(pipeline), thread_([&] { pipeline.run(); }) {}
  ~Running() { pipeline_.shutdown(); }

 private:
  Pipeline& pipeline_;
  std::jthread thread_;
};

class Status : public testing::Test {
 protected:
  void add_endless_source() {
    chain.source({.dtype = "f32",
                  .axes = {{"time"}, {"x", 16}},
                  .name = "endless",
                  .gulp_nframe = 64,
                  .keys = {{"note", "two\nlines"}}},
                 [](WriteGulp& out) { return out.nframe(); }, {.buffer_factor = 3});
  }
  PipelineStatus await_status(const std::function<bool(const PipelineStatus&)>& condition) const {
    PipelineStatus status;
    wait_until([&] { return condition(status = pipeline.status()); });
    return status;
  }
  static std::filesystem::path log_path(const std::string& name) {
    return detail::runtime_folder() / "bifrost" / std::to_string(getpid()) / name;
  }

  Pipeline pipeline;
  BlockChainer chain{pipeline};
};

TEST_F(Status, ABlockThatIsStuckInOneGulpIsNamedAndTheOthersWait) {
  std::atomic<bool> is_stuck = true;
  add_endless_source();
  chain.transform([&](const ReadGulp&, WriteGulp&) { is_stuck.wait(true); },
                  {.name = "stuck", .buffer_factor = 4});
  chain.sink([](const ReadGulp&) {});
  const Running running(pipeline);
  await_status([](const PipelineStatus& now) {
    return now.bottleneck == "stuck" && now.blocks[0].recent.reserve > 0.7 &&
           now.blocks[2].recent.acquire > 0.7 && !now.rings[0].readers.empty() &&
           now.rings[0].readers[0].holds_writer;
  });
  const PipelineStatus status = pipeline.status();
  is_stuck = false;
  is_stuck.notify_all();
  EXPECT_EQ(status.blocks[1].ngulp, 0);
  EXPECT_EQ(status.rings[0].readers[0].block, "stuck");
  EXPECT_EQ(status.rings[0].readers[0].lag_nbyte, status.blocks[0].bytes_out);
  EXPECT_EQ(status.rings[0].fill(), 1);
  EXPECT_EQ(status.rings[1].fill(), 0);
}

TEST_F(Status, WithinAFusedGroupTheKernelThatIsStuckIsNamed) {
  std::atomic<bool> is_stuck = true;
  const auto add_kernel = [&](const std::string& name, const std::function<void()>& work) {
    chain.operation(
        [work](Plan& plan) {
          plan.add_kernel(plan.header(), {},
                          [work](const ArrayView&, const ArrayView&, const Box&) { work(); });
        },
        {.name = name});
  };
  add_endless_source();
  add_kernel("healthy", [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
  add_kernel("stuck", [&] { is_stuck.wait(true); });
  const Running running(pipeline);
  const PipelineStatus status = await_status([](const PipelineStatus& now) {
    return now.bottleneck == "stuck" && now.blocks[2].recent.process > 0.7;
  });
  is_stuck = false;
  is_stuck.notify_all();
  EXPECT_EQ(status.blocks[1].thread, status.blocks[2].thread);
  EXPECT_EQ(status.blocks[2].ngulp, 0);
  EXPECT_LT(status.blocks[2].process_seconds, status.seconds + 60);
}

TEST_F(Status, SequencesThatABlockNeverSawCountAsLost) {
  constexpr Index nsequence = 4200;
  add_source(chain, std::vector(nsequence, counting(3, 3)), {.name = "source"}, Space::system);
  Index nvalid = 0;
  chain.sink(
      [&](const ReadGulp& in) {
        wait_until([&] { return status_of(pipeline, "source").finished; });
        nvalid += std::llround((1 - missing_share(in.gaps(), in.box())) *
                               static_cast<double>(in.nframe()));
      },
      {.name = "late", .guarantee = false});
  pipeline.run();
  EXPECT_EQ(status_of(pipeline, "late").lost, 3 * nsequence - nvalid);
}

TEST_F(Status, ASourceThatWaitsForItsDeviceIsNoBottleneck) {
  std::atomic<bool> is_silent = true;
  chain.source({.dtype = "u8", .axes = {{"time"}}}, [&](WriteGulp&) {
    const Waiting waiting;
    is_silent.wait(true);
    return 0;
  });
  const Running running(pipeline);
  EXPECT_EQ(await_status([](const PipelineStatus& now) {
              return now.blocks[0].recent.acquire > 0.7 && now.seconds > 0.05;
            }).bottleneck,
            "");
  is_silent = false;
  is_silent.notify_all();
}

TEST(Bottleneck, IsTheBusiestUnlessOneAsBusyIsOverrunAndNeverAScope) {
  const auto block = [](const std::string& name, int thread, double load, double lost = 0) {
    BlockStatus status;
    status.name = name;
    status.thread = thread;
    status.best_effort = name == "scope";
    status.frames_lost = lost > 0 ? 1 : 0;
    status.recent.load = load;
    status.recent.lost = lost;
    return status;
  };
  EXPECT_EQ(detail::bottleneck_of({block("a", 0, 0.3), block("b", 1, 0.49)}), "");
  EXPECT_EQ(
      detail::bottleneck_of({block("a", 0, 0.6), block("b", 1, 0.8), block("scope", 2, 1, 9)}),
      "b");
  EXPECT_EQ(detail::bottleneck_of({block("a", 0, 1), block("b", 1, 0.97, 9)}), "b");
  EXPECT_EQ(detail::bottleneck_of({block("a", 0, 1), block("b", 1, 0.6, 9)}), "a");
}

TEST(StatusHistory, RatesCoverTheLastTwoSecondsAndAtTheEndTheWholeRun) {
  detail::StatusHistory history;
  const auto at = [&](double seconds, const char* state = "running") {
    PipelineStatus status{.state = state, .seconds = seconds, .blocks = {{}}};
    status.blocks[0].name = "a";
    // Idle for ten seconds, and then busy.
    status.blocks[0].busy_seconds = std::max(0.0, seconds - 10);
    status.blocks[0].counters["packets"] = std::llround(100 * status.blocks[0].busy_seconds);
    history.complete(status);
    return status;
  };
  for (int half = 1; half <= 21; ++half) at(half / 2.0);
  EXPECT_EQ(at(11).blocks[0].recent.load, 0.5);
  at(11.5);
  EXPECT_EQ(at(12).blocks[0].recent.counters.at("packets"), Value(100.0));
  EXPECT_EQ(at(12.5).bottleneck, "a");
  EXPECT_EQ(at(12.5, "ended").blocks[0].recent.load, 0.2);
}

TEST_F(Status, SurvivesJsonWhole) {
  add_source(chain, {counting(1000, 64, "odd \xff\"name\"")});
  chain.views.split_axis("time", 4);
  chain.blocks.quantize("i16", 0.5, {.core = available_cores().front()});
  chain.add<Collector>();
  pipeline.run();
  const PipelineStatus status = pipeline.status();
  const PipelineStatus back =
      PipelineStatus::from_map(Value::from_json(Value(status.to_map()).to_json()).as_map());
  EXPECT_EQ(back.to_map(), status.to_map());
  EXPECT_EQ(back.state, "ended");
  EXPECT_EQ(back.blocks[1].bytes_in, 4000);
  EXPECT_EQ(back.blocks[1].bytes_out, 2000);
  EXPECT_EQ(back.blocks[1].last_core, available_cores().front());
  EXPECT_EQ(back.blocks[1].outputs.at(0).sequence, "odd \xff\"name\"");
  EXPECT_THAT(back.blocks[1].inputs.at(0).views, testing::ElementsAre("split_axis"));
}

TEST_F(Status, ProcessLogsHaveTheOriginalsLayoutAndGoWithTheRun) {
  class Logging : public SinkBlock {
    void on_data(const ReadGulp& /*in*/) override {
      publish_log("health", {{"volts", 4.5}, {"a:b", "c"}});
      sleep_for(std::chrono::milliseconds(1));
    }
  };
  add_endless_source();
  chain.add(std::make_unique<Logging>(), {.name = "../up", .core = available_cores().front()});
  {
    const Running running(pipeline);
    const auto text = [](const std::string& name) {
      wait_until([&] { return exists(log_path(name)); });
      return file_contents(log_path(name));
    };
    EXPECT_EQ(text("pipeline/_...up/health"), "a_b : c\nvolts : 4.5\n");
    EXPECT_EQ(text("pipeline/_...up/bind"),
              fmt::format("core0 : {}\nncore : 1\n", available_cores().front()));
    EXPECT_EQ(text("pipeline/_...up/in"), "nring : 1\nring0 : pipeline.source_0\n");
    EXPECT_EQ(text("pipeline/_...up/out"), "nring : 0\n");
    EXPECT_EQ(text("pipeline/source_0/out"), text("pipeline/_...up/in"));
    EXPECT_THAT(text("pipeline/_...up/sequence0"),
                HasSubstr("name : endless\nnote : two\\x0alines\n"));
    EXPECT_THAT(text("pipeline/_...up/perf"), HasSubstr("reserve_time : -1\n"));
    EXPECT_THAT(text("rings/pipeline.source_0"), HasSubstr("space : system\n"));
  }
  EXPECT_FALSE(exists(log_path("")));
  EXPECT_TRUE(detail::held_status_folders().empty());
}

TEST_F(Status, ALogIsNeverSeenTornAndARepeatedBlockIsNumbered) {
  ProcLog first("block/log");
  EXPECT_EQ(ProcLog("block/log").name(), "block_2/log");
  EXPECT_ERROR(ProcLog("lonely"), "BLOCK/LOG");
  const std::array<std::string, 2> texts{std::string(70'000, 'a'), "b"};
  first.update_text(texts[0]);
  const std::jthread writer([&](const std::stop_token& stop) {
    for (std::size_t i = 0; !stop.stop_requested(); ++i) first.update_text(texts[i % 2]);
  });
  std::string last;
  for (int nchange = 0; nchange < 50;) {
    const std::string seen = file_contents(log_path("block/log"));
    ASSERT_TRUE(seen == texts[0] || seen == texts[1]) << seen.size();
    nchange += std::exchange(last, seen) != seen ? 1 : 0;
  }
}

TEST_F(Status, LogsComeBackAfterSomeoneClearsTheFolder) {
  ProcLog fixed("block/bind");
  ProcLog changing("block/perf");
  fixed.update({{"ncore", 1}});
  for (const auto& entry : std::filesystem::directory_iterator(detail::runtime_folder()))
    remove_all(entry.path());
  changing.update({{"process_time", 1}});
  EXPECT_EQ(file_contents(log_path("block/bind")), "ncore : 1\n");
  EXPECT_EQ(detail::held_status_folders().size(), 1U);
}

TEST_F(Status, APipelineThatCannotPublishSaysSoAndRunsOn) {
  const Setting nowhere("BIFROST_RUNTIME_DIR", "/proc/no such folder");
  const CapturedLog log;
  chain.source({.dtype = "u8", .axes = {{"time"}}}, [&](WriteGulp& out) {
    wait_until([&] { return !log.text().empty(); });
    return out.first_frame() == 0 ? 5 : 0;
  });
  pipeline.run();
  EXPECT_THAT(log.text(), HasSubstr("the monitors may not see this pipeline"));
  EXPECT_EQ(pipeline.status().blocks[0].frames_out, 5);
}

TEST(Check, GivesTheHeadersAndTheMemoryOfARunWithoutItsData) {
  const auto status_after = [](RunMode mode) {
    Pipeline pipeline({.mode = mode});
    BlockChainer chain(pipeline);
    add_source(chain, {counting(10'000, 512)});
    chain.views.split_axis("time", 8);
    chain.blocks.quantize("i8", 1, {.buffer_nbyte = 3 << 20});
    const Collector& collector = chain.add<Collector>();
    pipeline.run();
    EXPECT_EQ(collector.gulp_sizes.empty(), mode == RunMode::check);
    return pipeline.status();
  };
  const PipelineStatus checked = status_after(RunMode::check);
  const PipelineStatus run = status_after(RunMode::run);
  EXPECT_EQ(checked.blocks[0].frames_out, 0);
  EXPECT_EQ(*checked.blocks[1].outputs[0].header, *run.blocks[1].outputs[0].header);
  EXPECT_EQ(checked.memory_nbyte, run.rings[0].nbyte() + run.rings[1].nbyte());
  EXPECT_EQ(checked.rings[0].nbyte(), run.rings[0].nbyte());
}

}  // namespace
}  // namespace bifrost::test
