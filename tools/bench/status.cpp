#include <bifrost/tools/bench/harness.hpp>
#include <ctime>

namespace bifrost::bench {
namespace {

constexpr int nwatched_block = 8;

double cpu_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

struct Timing {
  double rate;
  double cpu_s;
  double wall_s;
};

// For a fixed time, so that both sides meet the same number of publications.
Timing run_watched(bool publishes, bool is_idle, double seconds) {
  constexpr Index gulp_nbyte = 64 << 10;
  Pipeline pipeline({.nthread = 1, .publish_status = publishes});
  const auto unfused =
      pipeline.scope({.gulp_nframe = gulp_nbyte, .buffer_factor = 16, .fuse = false});
  BlockChainer chain(pipeline);
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  chain.source({.dtype = "u8", .axes = {{"time"}}}, [&](WriteGulp& out) {
    if (is_idle) std::this_thread::sleep_for(std::chrono::milliseconds(250));
    return std::chrono::steady_clock::now() < end ? out.nframe() : 0;
  });
  for (int i = 0; i < (is_idle ? nwatched_block - 2 : 1); ++i) chain.blocks.copy();
  chain.sink([](const ReadGulp&) {});
  const double before = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
  const double wall_s = seconds_taken([&] { pipeline.run(); });
  return {static_cast<double>(pipeline.status().blocks.back().bytes_in) / wall_s / 1e6,
          cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - before, wall_s};
}

}  // namespace

void measure_status(const Settings& settings, const Report& report) {
  const Rounds busy(4 * settings.rounds, {[] { return run_watched(true, false, 0.5).rate; },
                                          [] { return run_watched(false, false, 0.5).rate; }});
  report({"a published pipeline, 64 KiB gulps", "MB/s", busy.rate(0), "unpublished", busy.rate(1),
          busy.ratio(0, 1), 0.99});

  // A ratio that near 1 drowns in noise, so the publisher's own time is taken too.
  const auto idle_load = [](bool publishes) {
    const Timing timing = run_watched(publishes, true, 2);
    return 1e6 * timing.cpu_s / timing.wall_s;
  };
  const Rounds idle(settings.rounds,
                    {[&] { return idle_load(true); }, [&] { return idle_load(false); }});
  report(within_limit("  publishing 8 blocks", "us/s", std::max(1.0, idle.rate(0) - idle.rate(1)),
                      10'000));
}

}  // namespace bifrost::bench
