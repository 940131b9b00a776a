#include <fmt/format.h>

#include <bifrost/core/host/files.hpp>
#include <bifrost/tools/bench/python.hpp>

namespace bifrost::bench {
namespace {

constexpr Index sound_nframe = 1 << 25;

void write_sound(const std::string& path) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source(
      {.dtype = "i16", .axes = {{"time", streamed, Scale{0, Rational(1, 44100)}, "s"}, {"pol", 2}}},
      [](WriteGulp& out) {
        auto state = static_cast<std::uint32_t>(out.first_frame());
        for (std::int16_t& sample : out.values<std::int16_t>())
          sample = static_cast<std::int16_t>((state = state * 1'664'525 + 1'013'904'223) >> 16);
        return std::min(out.nframe(), sound_nframe - out.first_frame());
      });
  chain.blocks.write_wav({.filename = path});
  pipeline.run();
}

// The same as in python_pipelines.py.
double chain_seconds(const std::string& path, int nthread) {
  return seconds_taken([&] {
    Pipeline pipeline({.nthread = nthread});
    BlockChainer bc(pipeline);
    bc.blocks.read_wav({path, path, path, path}, {.gulp_nframe = 4096});
    bc.views.split_axis("time", 256, "fine_time");
    bc.blocks.fft({.axes = {"fine_time"}, .axis_labels = {"freq"}});
    bc.blocks.detect("scalar");
    bc.blocks.transpose({"time", "pol", "freq"});
    bc.blocks.quantize("i8");
    pipeline.run();
  });
}

}  // namespace

void measure_python(const Settings& settings, const Report& report) {
  const std::optional<std::string> python = python_with("bifrost.pipeline");
  if (!python) return log(Severity::notice, "no Python has the package, so that group is left out");
  const detail::TemporaryFolder folder;
  const std::string sound = folder / "sound.wav";
  write_sound(sound);
  const Rounds chain(
      3 * settings.rounds,
      {scripted(*python, "python_pipelines.py", {"chain", sound, std::to_string(settings.nthread)}),
       [&] {
         const auto once = [&] { return chain_seconds(sound, settings.nthread); };
         return 1 / std::min(once(), once());
       }});
  const double nsample = 4 * 2e-6 * sound_nframe;
  report({"native chain built in Python", "Msample/s", nsample * chain.rate(0), "built in C++",
          nsample * chain.rate(1), chain.ratio(0, 1), 0.95});

  for (const auto& [nblock, gulp_kib] : {std::pair(3, 4), {8, 4}, {3, 64}, {3, 1024}}) {
    const Rounds blocks(
        settings.rounds,
        {scripted(*python, "python_pipelines.py",
                  {"blocks", std::to_string(nblock), std::to_string(gulp_kib << 10)})});
    report(within_limit(fmt::format("{} blocks, {} KiB", nblock, gulp_kib), "ns/gulp",
                        1000 * blocks.rate(0), 15'000));
  }
}

}  // namespace bifrost::bench
