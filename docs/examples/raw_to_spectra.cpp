// The spectrometer as a chain of your own: raw_to_spectra SCAN.0000.raw SCAN.0001.raw ...
// It writes a filterbank and its picture, and says where the time went.
#include <bifrost/bifrost.hpp>
#include <iostream>

namespace bf = bifrost;

int main(int argc, char** argv) try {
  bf::Pipeline pipeline;
  bf::BlockChainer bc(pipeline);
  bc.blocks.read_guppi_raw({argv + 1, argv + argc});
  // One sample a frame, so that a transform can span the blocks of the file.
  bc.blocks.transpose({"time", "fine_time", "freq", "pol"});
  bc.views.merge_axes("time", "fine_time");
  bc.views.split_axis("time", 1024, "fine_time");
  bc.blocks.fft({.axes = {"fine_time"}, .axis_labels = {"fine_freq"}, .apply_fftshift = true});
  bc.blocks.detect("stokes_i");
  bc.blocks.accumulate(64);
  bc.blocks.transpose({"time", "pol", "freq", "fine_freq"});
  bc.views.merge_axes("freq", "fine_freq");
  bc.blocks.write_sigproc();
  bc.blocks.write_waterfall();
  pipeline.shutdown_on_signals();
  pipeline.run();

  for (const bf::BlockStatus& block : pipeline.status().blocks) {
    if (block.merged_into.empty())
      std::cout << block.name << ": " << block.process_seconds << " s\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
