#include <bifrost/blocks/pulsar/ephemeris.hpp>
#include <bifrost/blocks/pulsar/profile_files.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/channelise.hpp>
#include <bifrost/tools/command/intensity.hpp>

namespace bifrost::command {
namespace {

void detect_voltages(BlockChainer& chain, const Header& samples, const FoldOptions& options) {
  const Scale times = samples.axis("time").scale_in("s");
  Value::Map keys{{"voltage_tick_s", times.step.to_double()}};
  double dm = options.dm.value_or(0);
  if (!options.polyco.empty()) {
    const Value& source = find(samples.keys, "source_name");
    const auto sets = detail::sets_for(detail::read_polycos(options.polyco),
                                       source.is_text() ? source.as_text() : "");
    dm = options.dm.value_or(detail::set_at(sets, times.offset).dm);
    keys["dispersion_constant"] = detail::tempo_dispersion_constant;
  }
  chain.views.custom([keys](Header header) {
    for (const auto& [key, value] : keys) header.keys[key] = value;
    return header;
  });
  if (dm != 0) chain.blocks.coherent_dedisperse({dm}, {.name = "coherent_dedisperse"});
  if (length_of(samples, "pol") > 2)
    chain.blocks.reduce({.axis = "pol", .op = "pwrsum"});
  else
    chain.blocks.detect(length_of(samples, "pol") == 2 ? "stokes_i" : "scalar");
}

// Complex voltages are dedispersed coherently, unless spectra are asked for.
BlockChainer read_powers(Job& job, Input& input, const FoldArguments& arguments) {
  const FoldOptions& options = arguments.fold;
  const bool on_gpu = job.claim_gpu();
  keep_intensity(input);
  const bool needs_band = options.dm.value_or(options.polyco.empty() ? 0 : 1) != 0;
  if (needs_band && (input.holds_voltages() || length_of(input.samples(), "freq") > 1))
    require_band(input);
  if (!input.holds_voltages()) {
    refuse_resolution(input, arguments.resolution);
  } else if (!input.samples().dtype.is_complex() || arguments.resolution.nfft ||
             arguments.resolution.nint) {
    detect_spectra(input, arguments.resolution,
                   std::min(64e-6, options.period_s.value_or(4e-3) / 256), on_gpu);
  } else if (length_of(input.samples(), "station") > 1) {
    arrange_voltages(input.route);
  }
  BlockChainer chain = job.read(input, on_gpu);
  input.route.add_to(chain);
  if (input.samples().dtype.is_complex()) detect_voltages(chain, input.samples(), options);
  return chain;
}

}  // namespace

void fold(const FoldArguments& arguments) {
  FoldOptions options = arguments.fold;
  if (options.period_s.has_value() == !options.polyco.empty())
    throw UsageError("give either --period or --polyco");
  if (options.period_s) as_usage([&] { return fold_block(options); });
  std::vector<std::string> cubes;
  std::erase_if(options.outputs, [&](const std::filesystem::path& output) {
    if (output.empty()) throw UsageError("-o is empty, but must name a file or a folder");
    const std::string extension = detail::lower_case(output.extension().string());
    if (extension == ".npy" || extension == ".bf") cubes.push_back(output);
    return extension == ".npy" || extension == ".bf";
  });
  Input input(arguments.input);
  if (const double duration_s = input.duration_s();
      input.nsample > 0 && !input.is_growing && duration_s < options.period_s)
    detail::fail("{}: it lasts {:g} s, less than a period", input.name, duration_s);

  std::optional<FoldResult> result;
  options.on_result = [&](const FoldResult& whole) { result = whole; };

  Job job(arguments.run);
  BlockChainer chain = read_powers(job, input, arguments);
  CleanOptions cleaning = arguments.clean;
  if (arguments.cleans || !cleaning.mask_channels.empty() || !cleaning.mask_mhz.empty()) {
    cleaning.zero_dm = false;
    if (!arguments.cleans) cleaning.mask_sigma = 0;
    // The baseline must not follow the pulses.
    cleaning.baseline_s = std::max(cleaning.baseline_s, 40 * options.period_s.value_or(1));
    chain.add(as_usage([&] { return clean_block(cleaning); }), {.name = "clean"});
  }
  chain.blocks.fold(options, {.name = "fold"});
  if (!cubes.empty()) chain.blocks.copy(Space::system);
  for (const std::string& cube : cubes) job.write(chain, {.filename = cube}, Index{1} << 30);
  const double seconds = job.run_timed();

  if (!result) detail::fail("{}: it gives no profile", input.name);
  if (!arguments.run.json) {
    fmt::print("S/N {:.1f} at a period of {:.10g} s{} and DM {:g}, from {:.4g} s of data\n",
               result->snr, result->period_s, result->refined ? " (refined)" : "", result->dm,
               result->duration_s);
    fmt::print("The pulse is {:.3g} ms wide, at phase {:.4f}\n", 1e3 * result->width_s,
               result->peak_phase);
    for (const auto& file : detail::profile_files(options.outputs, 0))
      fmt::print("Wrote {}\n", detail::printable(file.string()));
  }
  job.print_summary(seconds, result->to_map());
}

}  // namespace bifrost::command
