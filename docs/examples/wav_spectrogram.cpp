// Turns audio_file.wav into the spectrogram audio_file.wav.fil.
#include <bifrost/bifrost.hpp>
#include <iostream>

namespace bf = bifrost;

int main() try {
  bf::Pipeline pipeline;
  bf::BlockChainer bc(pipeline);
  bc.blocks.read_wav({"audio_file.wav"}, {.gulp_nframe = 4096});
  bc.blocks.copy(bf::Space::cuda);
  bc.views.split_axis("time", 256, "fine_time");
  bc.blocks.fft({.axes = {"fine_time"}, .axis_labels = {"freq"}});
  bc.blocks.detect("scalar");
  bc.blocks.transpose({"time", "pol", "freq"});
  bc.blocks.copy(bf::Space::cuda_host);
  bc.blocks.quantize("i8");
  bc.blocks.write_sigproc();
  pipeline.shutdown_on_signals();
  pipeline.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
