// Records packets, and dumps the samples around each loud one: capture_and_dump HOST:PORT
// The packets are of the format "simple", at a million samples a second. It ends when they do.
#include <bifrost/bifrost.hpp>
#include <cstdint>
#include <iostream>

namespace bf = bifrost;

int main(int argc, char** argv) try {
  bf::Pipeline pipeline;
  bf::BlockChainer bc(pipeline);
  const bf::Capture& capture = bc.blocks.capture({.format = "simple",
                                                  .listen = {argv + 1, argv + argc},
                                                  .sample_rate = 1e6,
                                                  .idle_timeout_s = 1});
  bc.blocks.write_dada({.filename = "all.dada", .keep_partial = true}, {.buffer_nbyte = 64 << 20});
  bf::Dump& dump = bc.blocks.dump({.path = "dumps", .seconds = 5});

  bc.sink([&](const bf::ReadGulp& in) {
    const auto* samples = reinterpret_cast<const std::int16_t*>(in.data().data());
    for (bf::Index i = 0; i < in.nframe(); ++i) {
      if (samples[2 * i] < 30'000) continue;
      const bf::Rational time = in.header().axis("time").scale_in("s").at(in.first_frame() + i);
      dump.request({.start = time - bf::Rational(1, 1000), .duration_s = 0.002, .name = "loud"},
                   [](const bf::DumpAnswer& answer) { std::cout << answer.record + '\n'; });
      break;
    }
  });

  pipeline.shutdown_on_signals();
  std::cerr << "listening on " + capture.addresses().front() + '\n';
  pipeline.run();
  std::cout << capture.stats().packets_missing << " packets were missing\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
