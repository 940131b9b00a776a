// From packets to candidates and their raw voltages: find_bursts HOST:PORT FOLDER
// It takes SPEAD heaps of [time, freq, pol], as `bifrost simulate --send` makes, until they stop.
#include <bifrost/bifrost.hpp>
#include <iostream>

namespace bf = bifrost;

int main(int argc, char** argv) try {
  if (argc != 3) throw bf::Error("usage: find_bursts HOST:PORT FOLDER");
  bf::Pipeline pipeline;
  bf::BlockChainer bc(pipeline);

  const bf::Capture& capture =
      bc.blocks.capture({.format = "spead", .listen = {argv[1]}, .idle_timeout_s = 2});
  // It must keep the voltages for as long as the search takes to make up its mind.
  bf::Dump& dump = bc.blocks.dump({.path = argv[2], .seconds = 6, .spare = 0.25});

  // 16 fine channels in each coarse one, and 32 spectra in each sum.
  bc.views.split_axis("time", 16, "fine_time");
  bc.blocks.fft({.axes = {"fine_time"}, .axis_labels = {"fine_freq"}, .apply_fftshift = true},
                {.buffer_nbyte = 64 << 20});
  bc.blocks.detect("stokes_i");
  bc.blocks.accumulate(32);
  bc.blocks.transpose({"time", "pol", "freq", "fine_freq"});
  bc.views.merge_axes("freq", "fine_freq");

  bc.blocks.clean();
  const auto announce = [](const bf::Candidate& found) {
    std::cout << "S/N " << found.snr << " at DM " << found.dm << ", " << found.time_s << " s in\n";
  };
  bc.blocks.search(
      {.max_dm = 1000, .min_snr = 8, .path = argv[2], .dump = &dump, .on_candidate = announce});

  pipeline.shutdown_on_signals();
  std::cerr << "listening on " + capture.addresses().front() + '\n';
  pipeline.run();
  const bf::CaptureStats packets = capture.stats();
  std::cout << packets.packets_good << " packets came, and " << packets.packets_missing
            << " were lost\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
