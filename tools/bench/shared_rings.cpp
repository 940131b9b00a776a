#include <unistd.h>

#include <bifrost/core/host/process.hpp>
#include <bifrost/tools/bench/gulps.hpp>
#include <future>

namespace bifrost::bench {
namespace {

constexpr Index shared_ngulp = 10'000;
constexpr Index shared_capacity = 16 * hop_gulp_nbyte;

void write_gulp(std::byte* gulp, Index number) {
  std::memset(gulp, static_cast<int>(number), hop_gulp_nbyte);
  number_gulp(gulp, number);
}

/// Touches every byte, as a copy does.
class GulpTaker {
 public:
  void take(const std::byte* gulp) {
    std::memcpy(copy_.data(), gulp, hop_gulp_nbyte);
    timer_.arrive(copy_.data());
  }
  double rate() const { return timer_.megabytes_per_s(); }

 private:
  Array copy_{"u8", {hop_gulp_nbyte}};
  GulpTimer timer_;
};

void write_spans(const Ring& ring) {
  RingWriter writer(ring);
  writer.begin_sequence({}, {hop_gulp_nbyte, shared_capacity});
  for (Index number = 0; number < shared_ngulp; ++number) {
    WriteSpan span = writer.reserve(hop_gulp_nbyte);
    write_gulp(span.data(), number);
    span.commit();
  }
}

double read_spans(RingReader reader) {
  GulpTaker taker;
  reader.open_next();
  for (Index number = 0; number < shared_ngulp; ++number)
    taker.take(reader.acquire(number * hop_gulp_nbyte, hop_gulp_nbyte).data());
  return taker.rate();
}

double run_to_sink(Pipeline& pipeline, BlockChainer& chain, const Scope& scope = {}) {
  GulpTaker taker;
  chain.sink([&](const ReadGulp& in) { taker.take(in.data().data()); }, scope);
  pipeline.run();
  return taker.rate();
}

std::string bench_ring_name(int writer_pid) { return fmt::format("bench-{}", writer_pid); }

// If the reader fails, `give_up` keeps the writer from waiting for it.
std::future<double> read_elsewhere(const std::string& part, std::function<void()> give_up) {
  return std::async(std::launch::async, [part, give_up = std::move(give_up)] {
    const detail::Finished reader = detail::run_program(
        {std::filesystem::read_symlink("/proc/self/exe").string(), "bench", "--part", part});
    if (reader.succeeded) return std::stod(reader.output);
    give_up();
    detail::fail("the reading process has failed");
  });
}

double spans_within_process() {
  const Ring ring;
  auto rate = std::async(std::launch::async, read_spans, RingReader(ring));
  write_spans(ring);
  return rate.get();
}

double spans_between_processes() {
  const Ring ring;
  const SharedRing shared(ring, {bench_ring_name(getpid())});
  std::stop_source failure;
  auto rate = read_elsewhere("shared-spans", [&] { failure.request_stop(); });
  if (shared.await_readers(1, failure.get_token())) write_spans(ring);
  return rate.get();
}

double blocks_within_process() {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_gulps(chain, shared_ngulp, write_gulp);
  return run_to_sink(pipeline, chain, {.buffer_nbyte = shared_capacity});
}

double blocks_between_processes() {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_gulps(chain, shared_ngulp, write_gulp);
  chain.blocks.share({.ring_name = bench_ring_name(getpid()), .await_readers = 1});
  auto rate = read_elsewhere("shared-blocks", [&] { pipeline.shutdown(); });
  const LogHandler before = set_log_handler([](Severity, std::string_view) {});
  pipeline.run();
  set_log_handler(before);
  return rate.get();
}

}  // namespace

void play_shared_part(const std::string& part) {
  const std::string name = bench_ring_name(getppid());
  if (part == "shared-spans") return fmt::print("{}\n", read_spans(attach_ring({name})));
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.blocks.attach({name});
  fmt::print("{}\n", run_to_sink(pipeline, chain));
}

void measure_shared_rings(const Settings& settings, const Report& report) {
  const Rounds rounds(settings.rounds, {spans_between_processes, spans_within_process,
                                        blocks_between_processes, blocks_within_process});
  report({"shared ring, 1 MiB gulps", "MB/s", rounds.rate(0), "in one process", rounds.rate(1),
          rounds.ratio(0, 1), 0.9});
  report({"share and attach, 1 MiB gulps", "MB/s", rounds.rate(2), "in one pipeline",
          rounds.rate(3), rounds.ratio(2, 3), 0.9});
}

}  // namespace bifrost::bench
