#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstring>
#include <thread>

namespace bifrost::bench {
namespace {

constexpr Index small_gulp = 4 << 10;
constexpr Index hop_capacity = 256 << 10;
constexpr Index hop_ngulp = 1'000'000;
constexpr Index large_gulp = 1 << 20;
constexpr Index copy_ngulp = 3000;
constexpr int ncopy = 3;

using SmallGulp = std::array<Index, small_gulp / sizeof(Index)>;

// One thread copies numbered gulps in, and another copies them out and checks the numbers.
template <class Put, class Take>
double hop_rate(const Put& put, const Take& take) {
  Index nwrong = 0;
  const double seconds = seconds_taken(2, [&](int side) {
    SmallGulp gulp{};
    for (Index number = 0; number < hop_ngulp; ++number) {
      if (side == 0) {
        gulp.back() = number;
        put(gulp);
      } else {
        take(gulp, number);
        nwrong += gulp.back() != number ? 1 : 0;
      }
    }
  });
  if (nwrong > 0) detail::fail("{} gulps arrived damaged", nwrong);
  return hop_ngulp / seconds / 1e3;
}

double ring_hop() {
  const Ring ring;
  RingReader reader(ring);
  RingWriter writer(ring);
  writer.begin_sequence({}, {small_gulp, hop_capacity});
  writer.allocate();
  reader.open_next();
  return hop_rate(
      [&](const SmallGulp& gulp) {
        WriteSpan span = writer.reserve(small_gulp);
        std::memcpy(span.data(), gulp.data(), span.size());
        span.commit();
      },
      [&](SmallGulp& gulp, Index number) {
        const ReadSpan span = reader.acquire(number * small_gulp, small_gulp);
        std::memcpy(gulp.data(), span.data(), span.size());
      });
}

double queue_hop() {
  boost::lockfree::spsc_queue<SmallGulp> queue(hop_capacity / small_gulp);
  const auto wait = [share_core = available_cores().size() < 2] {
    if (share_core) std::this_thread::yield();
  };
  // Through a volatile, so that the copy is the same library call as on our side.
  const volatile Index nbyte = small_gulp;
  return hop_rate(
      [&](const SmallGulp& gulp) {
        while (!queue.push(gulp)) wait();
      },
      [&](SmallGulp& gulp, Index) {
        while (!queue.consume_one(
            [&](const SmallGulp& next) { std::memcpy(gulp.data(), next.data(), nbyte); }))
          wait();
      });
}

double copy_rate(double seconds) { return copy_ngulp * large_gulp / seconds / 1e6; }

double copy_blocks(int nthread) {
  Pipeline pipeline({.nthread = nthread});
  const auto unfused = pipeline.scope({.gulp_nframe = large_gulp, .fuse = false});
  BlockChainer chain(pipeline);
  chain.source({.dtype = "u8", .axes = {{"time"}}}, [](WriteGulp& out) {
    return out.first_frame() < copy_ngulp * large_gulp ? out.nframe() : 0;
  });
  for (int i = 0; i < ncopy; ++i) chain.blocks.copy();
  chain.sink([](const ReadGulp&) {});
  return copy_rate(seconds_taken([&] { pipeline.run(); }));
}

// Each thread takes its gulps through all three copies, and none ever waits for another.
double bare_copies(int nthread) {
  constexpr Index nslot = 3;
  std::vector<Array> buffers(nthread);
  for (Array& buffer : buffers) {
    buffer = Array("u8", {nslot, ncopy + 1, large_gulp});
    std::memset(buffer.data(), 1, buffer.nbyte());
  }
  return copy_rate(seconds_taken(nthread, [&](int thread) {
    for (Index gulp = thread; gulp < copy_ngulp; gulp += nthread) {
      std::byte* from = buffers[thread].data() + gulp % nslot * (ncopy + 1) * large_gulp;
      for (int i = 0; i < ncopy; ++i, from += large_gulp)
        std::memcpy(from + large_gulp, from, large_gulp);
    }
  }));
}

}  // namespace

void measure_rings(const Settings& settings, const Report& report) {
  const Rounds hops(settings.rounds, {ring_hop, queue_hop});
  report({"ring hop, 4 KiB gulps", "k gulps/s", hops.rate(0), "spsc_queue", hops.rate(1),
          hops.ratio(0, 1), 0.5});
  const int nthread = settings.nthread;
  // Three blocks can keep only three cores busy with gulps of their own.
  const Rounds copies(settings.rounds, {[&] { return copy_blocks(nthread); },
                                        [&] { return bare_copies(std::min(nthread, ncopy)); }});
  report({"three copy blocks, 1 MiB gulps", "MB/s", copies.rate(0), "memcpy", copies.rate(1),
          copies.ratio(0, 1), 0.6});
}

}  // namespace bifrost::bench
