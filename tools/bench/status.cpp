#include <fmt/format.h>

#include <bifrost/tools/bench/harness.hpp>
#include <ctime>
#include <thread>

namespace bifrost::bench {
namespace {

double cpu_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// Keeps every core busy, for a fixed time so that each run meets as many publications.
double busy_rate(bool publishes, int nthread) {
  Pipeline pipeline({.nthread = nthread, .publish_status = publishes});
  BlockChainer chain(pipeline);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  chain.source(
      {.dtype = "ci8", .axes = {{"time"}, {"x", 1024}, {"pol", 2}}, .gulp_nframe = 1024},
      [&](WriteGulp& out) { return std::chrono::steady_clock::now() < end ? out.nframe() : 0; });
  chain.blocks.fft({.axes = {"x"}});
  chain.blocks.detect("stokes_i");
  chain.blocks.accumulate(64);
  chain.sink([](const ReadGulp&) {});
  const double seconds = seconds_taken([&] { pipeline.run(); });
  return static_cast<double>(pipeline.status().blocks.front().bytes_out) / seconds / 2e6;
}

// Three threads that do little but hand gulps on, and so depend on where the kernel puts them.
double relay_rate(bool publishes) {
  Pipeline pipeline({.publish_status = publishes});
  const auto apart = pipeline.scope({.buffer_factor = 16, .fuse = false});
  BlockChainer chain(pipeline);
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  chain.source({.dtype = "u8", .axes = {{"time"}}, .gulp_nframe = 64 << 10}, [&](WriteGulp& out) {
    return std::chrono::steady_clock::now() < end ? out.nframe() : 0;
  });
  chain.blocks.copy();
  chain.sink([](const ReadGulp&) {});
  const double seconds = seconds_taken([&] { pipeline.run(); });
  return static_cast<double>(pipeline.status().blocks.front().bytes_out) / seconds / 1e6;
}

// The processor time, in microseconds a second, of a pipeline that has next to nothing to do.
double idle_load(bool publishes, int nblock) {
  Pipeline pipeline({.nthread = 1, .publish_status = publishes});
  const auto unfused = pipeline.scope({.gulp_nframe = 1, .fuse = false});
  BlockChainer chain(pipeline);
  constexpr Index first_timed = 4;
  constexpr Index ntimed = 16;
  constexpr std::chrono::duration<double> pause{0.25};
  double spent_s = 0;
  chain.source({.dtype = "u8", .axes = {{"time"}}}, [&](WriteGulp& out) {
    if (out.first_frame() == first_timed) spent_s = -cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
    const bool is_last = out.first_frame() == first_timed + ntimed;
    if (is_last) spent_s += cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
    if (!is_last) std::this_thread::sleep_for(pause);
    return is_last ? 0 : 1;
  });
  for (int i = 1; i < nblock; ++i) chain.blocks.copy();
  pipeline.run();
  return 1e6 * spent_s / (ntimed * pause.count());
}

}  // namespace

void measure_status(const Settings& settings, const Report& report) {
  const Rounds busy(4 * settings.rounds, {[&] { return busy_rate(true, settings.nthread); },
                                          [&] { return busy_rate(false, settings.nthread); }});
  report({"spectra with the status published", "Msample/s", busy.rate(0), "unpublished",
          busy.rate(1), busy.ratio(0, 1), 0.99});

  const Rounds relay(4 * settings.rounds,
                     {[] { return relay_rate(true); }, [] { return relay_rate(false); }});
  report({"  three threads that only relay", "MB/s", relay.rate(0), "unpublished", relay.rate(1),
          relay.ratio(0, 1), 0.99});

  // A ratio that near 1 drowns in noise, so the publisher's own time is taken too.
  for (const int nblock : {8, 32}) {
    const Rounds idle(
        1, {[&] { return idle_load(true, nblock); }, [&] { return idle_load(false, nblock); }});
    report(within_limit(fmt::format("  {} blocks", nblock), "us/s",
                        std::max(1.0, idle.rate(0) - idle.rate(1)), 10'000));
  }
}

}  // namespace bifrost::bench
