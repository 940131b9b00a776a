#include <bifrost/blocks/bifrost.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/bench/bare_sockets.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <bifrost/tools/bench/python.hpp>
#include <future>
#include <thread>

namespace bifrost::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Index drained_nbyte = Index{512} << 20;
constexpr Index streamed_nbyte = Index{4} << 30;

class QuietLog {
 public:
  QuietLog() = default;
  ~QuietLog() { set_log_handler(std::move(usual_)); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;

 private:
  LogHandler usual_ = set_log_handler([](Severity, std::string_view) {});
};

/// Counts the bytes of a stream as they come.
class Tally : public SinkBlock {
 public:
  explicit Tally(std::function<void(Index nbyte)> on_total) : on_total_(std::move(on_total)) {}
  bool takes_partial_gulps() const override { return true; }
  void on_data(const ReadGulp& in) override { on_total_(nbyte_ += in.data().nbyte()); }

 private:
  std::function<void(Index)> on_total_;
  Index nbyte_ = 0;
};

// The reader fills the socket, and so holds the capture back until it has done. What the capture
// has put in the ring by then is not counted.
double drain_rate(const Traffic& traffic, bool gro) {
  const QuietLog quiet;
  Pipeline pipeline;
  // Like the baseline, it has one core, in whose caches the packets were made.
  const auto one_core = pipeline.scope({.core = available_cores()[0]});
  BlockChainer chain(pipeline);
  const Capture& capture = chain.blocks.capture(
      {.format = traffic.format, .listen = {"127.0.0.1:0"}, .idle_timeout_s = 5, .gro = gro});
  BareSender sender(traffic, capture.addresses().front());
  const Index npacket = socket_npacket(traffic);
  Index nsent = npacket;
  Index ntimed = 0;
  std::chrono::duration<double> seconds{};
  std::optional<Clock::time_point> start;
  chain.add<Tally>([&](Index nbyte) {
    if (nbyte < nsent * traffic.payload_nbyte) return;
    if (start) seconds += Clock::now() - *start;
    if (ntimed * traffic.payload_nbyte >= drained_nbyte) return pipeline.shutdown();
    const auto good = [&] { return capture.stats().packets_good; };
    for (Index waiting = 0; waiting < npacket * 3 / 4; waiting = nsent - good()) {
      sender.send(npacket - waiting);
      nsent += npacket - waiting;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    ntimed += nsent - good();
    start = Clock::now();
  });
  sender.send(npacket);
  pipeline.run();
  if (capture.stats().packets_good != nsent) detail::fail("the socket did not hold its packets");
  return traffic.gigabits(ntimed) / seconds.count();
}

struct Delivery {
  double rate;
  bool is_whole;
};

// One pipeline sends and another captures, each on one core as the bare sockets are.
Delivery stream(const Traffic& traffic, std::optional<double> gigabit_rate) {
  const QuietLog quiet;
  Pipeline receiving;
  const auto far_end = receiving.scope({.core = available_cores()[1 % available_cores().size()]});
  BlockChainer in(receiving);
  const Capture& capture = in.blocks.capture(
      {.format = traffic.format, .listen = {"127.0.0.1:0"}, .idle_timeout_s = 0.3});
  Clock::time_point last;
  in.add<Tally>([&](Index nbyte) {
    last = Clock::now();
    if (nbyte == streamed_nbyte) receiving.shutdown();
  });

  Pipeline sending;
  const auto near_end = sending.scope({.core = available_cores()[0]});
  BlockChainer out(sending);
  const Index nchan = traffic.payload_nbyte / 32;
  const Header header{"ci4",
                      {{"time", streamed, Scale{0, {1, 25'000}}, "s"},
                       {"freq", nchan, Scale{0, {1, 40}}, "MHz"},
                       {"station", 16},
                       {"pol", 2}}};
  const Index npacket = streamed_nbyte / traffic.payload_nbyte;
  Clock::time_point first;
  out.source(header, [&](WriteGulp& gulp) {
    if (gulp.first_frame() == 0) first = Clock::now();
    return std::min(gulp.nframe(), npacket - gulp.first_frame());
  });
  TransmitOptions options{.format = traffic.format, .to = capture.addresses()};
  if (gigabit_rate) options.packet_rate = *gigabit_rate / traffic.gigabits(1);
  out.blocks.transmit(options);

  auto running = std::async(std::launch::async, [&] { receiving.run(); });
  try {
    sending.run();
  } catch (...) {
    receiving.cancel();
    throw;
  }
  running.get();
  const Index ngood = capture.stats().packets_good;

  return {traffic.gigabits(ngood) / std::chrono::duration<double>(last - first).count(),
          ngood == npacket};
}

// Unpaced, or else ever more slowly until nothing is lost.
double loss_free_rate(const Traffic& traffic) {
  Delivery delivery = stream(traffic, std::nullopt);
  double pace = delivery.rate;
  for (int attempt = 0; !delivery.is_whole; ++attempt, pace *= attempt < 4 ? 0.93 : 0.7) {
    if (attempt == 10) return 0;
    delivery = stream(traffic, pace);
  }
  return delivery.rate;
}

void measure_draining(const Settings& settings, const Report& report, const Traffic& traffic,
                      double gro_target) {
  const Rounds rounds(
      settings.rounds,
      {[&] { return recvfrom_rate(traffic, drained_nbyte / traffic.payload_nbyte); },
       [&] { return drain_rate(traffic, false); }, [&] { return drain_rate(traffic, true); }});
  for (const std::size_t side : {1, 2}) {
    report({fmt::format("drain a socket, {} KiB{}", traffic.payload_nbyte >> 10,
                        side == 2 ? ", GRO" : ""),
            "Gb/s", rounds.rate(side), "recvfrom and copy", rounds.rate(0), rounds.ratio(side, 0),
            side == 2 ? gro_target : 1.3});
  }
}

void measure_loopback(const Settings& settings, const Report& report, const Traffic& traffic,
                      const std::optional<std::string>& python) {
  std::vector<Measure> sides{
      [&] { return loss_free_rate(traffic); },
      [&] { return socket_pair_rate(traffic, streamed_nbyte / traffic.payload_nbyte); }};
  if (python)
    sides.push_back(
        scripted(*python, "spead2_loopback.py",
                 {std::to_string(traffic.payload_nbyte), std::to_string(streamed_nbyte)}));
  const Rounds rounds(settings.rounds, sides);
  const std::string name =
      fmt::format("loopback, {}, {} KiB", traffic.format, traffic.payload_nbyte >> 10);
  report({name, "Gb/s", rounds.rate(0), "bare sockets", rounds.rate(1), rounds.ratio(0, 1), 0.8});
  if (python) report({name, "Gb/s", rounds.rate(0), "spead2", rounds.rate(2), rounds.ratio(0, 2)});
}

}  // namespace

void measure_capture(const Settings& settings, const Report& report) {
  const Traffic chips{"chips", {1, 0, 32, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, 1 << 10};
  measure_draining(settings, report, chips, 8);
  measure_draining(settings, report, {"simple", std::string(8, 0), 8 << 10}, 1.8);

  const std::optional<std::string> python = python_with("spead2");
  if (!python) detail::warn("spead2 is not installed, so it is left out");
  measure_loopback(settings, report, chips, std::nullopt);
  measure_loopback(settings, report, {"spead", std::string(56, 0), 8 << 10}, python);
}

}  // namespace bifrost::bench
