#include <bifrost/tools/doctor/streamed.hpp>

namespace bifrost::doctor {

Array streamed_through(const ArrayView& in, const std::function<void(BlockChainer&)>& build) {
  const Array whole = copy(in, Space::system);
  Header header{.dtype = in.dtype(),
                .axes = {{"time", streamed, Scale{0, 1e-5}, "s"},
                         {"freq", in.shape()[1], Scale{1400, 0.1}, "MHz"}},
                .gulp_nframe = in.shape()[0]};
  if (in.rank() == 4)
    header.axes.insert(header.axes.end(), {{"station", in.shape()[2]}, {"pol", in.shape()[3]}});
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source(header, [&](WriteGulp& out) -> Index {
    if (out.first_frame() > 0) return 0;
    copy(whole, out.data());
    return out.nframe();
  });
  chain.blocks.copy(
      in.space(), {.gpu = in.space() == Space::cuda ? std::optional(current_gpu()) : std::nullopt});
  build(chain);
  chain.blocks.copy(Space::system);
  std::vector<float> values;
  chain.sink([&](const ReadGulp& gulp) {
    std::ranges::copy(gulp.values<float>(), std::back_inserter(values));
  });
  pipeline.run();
  return Array(ArrayView(values.data(), "f32", {std::ssize(values)}));
}

Array brightest_candidate(const ArrayView& in) {
  Candidate best;
  const auto keep_best = [&](const Candidate& candidate) {
    if (candidate.snr > best.snr) best = candidate;
  };
  streamed_through(in, [&](BlockChainer& chain) {
    chain.blocks.clean();
    chain.blocks.search({.max_dm = 40, .min_snr = 4, .max_delay = 32, .on_candidate = keep_best});
  });
  std::array figures{best.snr, best.dm, 1e3 * best.time_s};
  return Array(ArrayView(figures.data(), "f64", {std::ssize(figures)}));
}

}  // namespace bifrost::doctor
