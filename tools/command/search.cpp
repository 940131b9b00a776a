#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/search/context.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/intensity.hpp>
#include <numeric>

namespace bifrost::command {
namespace {

// Sweeps many times as long as the data would take memory and time, and hold almost nothing.
double useful_dm(const Input& input, double max_dm) {
  constexpr double longest_sweep = 4;
  const double duration_s = input.duration_s();
  return detail::concerning(input.name, [&] {
    const detail::Spectra spectra(input.samples());
    spectra.require_powers();
    if (spectra.nchan() == 1) return spectra.removed_dm();
    const detail::SkyBand band = spectra.band();
    if (input.is_growing) return max_dm;
    return std::min(
        max_dm, spectra.removed_dm() + longest_sweep * duration_s /
                                           band.delay_s(1, band.lowest_mhz(), band.highest_mhz()));
  });
}

// Cuts the input down to what decides the candidates of that range. It is cut on the grid of the
// blocks' cells and chunks, so that they see the same ones as in the whole.
void keep_context(Input& input, const CleanOptions& clean, SearchOptions& options) {
  if (input.is_growing) throw UsageError("--from and --to do not go with --follow");
  if (options.to_s && options.from_s >= options.to_s)
    throw UsageError("--to must come after --from");
  if (options.from_s >= input.duration_s())
    detail::fail("{}: --from is {} s, but it lasts {} s", input.name, options.from_s.value_or(0),
                 input.duration_s());
  const detail::Spectra spectra(input.samples());
  const detail::Context cleaning = context_of(spectra, clean);
  const detail::Context searching = context_of(spectra, options);
  const auto frame_at = [&](double seconds, Index shift) {
    return static_cast<Index>(std::clamp(seconds / spectra.step_s() + static_cast<double>(shift),
                                         0.0, static_cast<double>(input.nsample)));
  };
  const Index grid = std::lcm(cleaning.grid, searching.grid);
  const Index begin =
      frame_at(options.from_s.value_or(0), -cleaning.before - searching.before) / grid * grid;
  const Index end = frame_at(options.to_s.value_or(HUGE_VAL), cleaning.after + searching.after);
  options.origin = spectra.times().offset;
  input.route.apply("slice", SliceOptions{"time", begin, end});
  input.nsample = end - begin;
}

void print_brightest(const std::vector<Candidate>& brightest) {
  if (brightest.empty()) return;
  fmt::print("{:>8}{:>10}{:>13}{:>12}\n", "S/N", "DM", "time (s)", "width (ms)");
  for (const Candidate& candidate : brightest)
    fmt::print("{:8.1f}{:10.2f}{:13.5f}{:12.3f}\n", candidate.snr, candidate.dm, candidate.time_s,
               1e3 * candidate.width_s);
}

}  // namespace

void search(const SearchArguments& arguments) {
  constexpr std::size_t nshown = 5;
  constexpr double usual_sample_s = 64e-6;
  std::unique_ptr<Block> cleaning = as_usage([&] { return clean_block(arguments.clean); });
  as_usage([&] { return search_block(arguments.search); });
  if (arguments.search.path.empty()) throw UsageError("-o is empty, but must name a folder");
  Input input(arguments.input);
  keep_intensity(input);
  Job job(arguments.run);
  const bool on_gpu = job.claim_gpu();
  if (input.holds_voltages() || length_of(input.samples(), "freq") > 1) require_band(input);
  if (input.holds_voltages())
    detect_spectra(input, arguments.resolution, usual_sample_s, on_gpu);
  else
    refuse_resolution(input, arguments.resolution);
  SearchOptions options = arguments.search;
  options.max_dm = std::max(0.0, useful_dm(input, options.max_dm));
  if (options.from_s || options.to_s) keep_context(input, arguments.clean, options);
  std::vector<Candidate> brightest;
  options.on_candidate = [&](const Candidate& candidate) {
    brightest.insert(
        std::ranges::upper_bound(brightest, candidate.snr, std::greater(), &Candidate::snr),
        candidate);
    if (brightest.size() > nshown) brightest.pop_back();
  };

  BlockChainer chain = job.read(input, on_gpu);
  input.route.add_to(chain);
  chain.add(std::move(cleaning), {.name = "clean"});
  chain.blocks.search(options, {.name = "search"});
  const double seconds = job.run_timed();

  const std::vector<BlockStatus> blocks = job.pipeline().status().blocks;
  Value::Map results = blocks.back().counters;
  Value::Map cleaned = blocks[blocks.size() - 2].counters;
  const double searched_s = input.duration_s() * static_cast<double>(blocks.back().frames_in) /
                            static_cast<double>(input.nsample);
  const double invalid =
      cleaned["samples_invalid"].as_number() / std::max(1.0, cleaned["samples"].as_number());
  const Index count = results["candidates"].as_integer();
  if (!arguments.run.json) {
    fmt::print("Searched {:.4g} s up to DM {:.6g} in {:.2f} s ({:.3g} times real time)\n",
               searched_s, options.max_dm, seconds, searched_s / seconds);
    fmt::print("Left out {:.3g}% of the samples, and {} bursts of interference\n", 100 * invalid,
               results["interference"].as_integer());
    fmt::print(
        "{} candidate{} above S/N {:g} in {}\n", count, count == 1 ? "" : "s", options.min_snr,
        detail::printable((std::filesystem::path(options.path) / "candidates.csv").string()));
    print_brightest(brightest);
  }
  results.insert(
      {{"searched_s", searched_s}, {"max_dm", options.max_dm}, {"invalid_share", invalid}});
  job.print_summary(seconds, std::move(results));
}

}  // namespace bifrost::command
