// The arguments of the subcommands that look for pulses.

#include <bifrost/tools/cli/subcommands.hpp>

namespace bifrost::command {
namespace {

void add_masks(CLI::App& command, CleanOptions& clean) {
  const auto as_list = [](CLI::Option* option) { return option->type_name("LIST")->join(','); };
  as_list(command.add_option("--mask-channels", clean.mask_channels,
                             "Leave these out, such as 0:16,37; an end is not among them"));
  as_list(command.add_option("--mask-mhz", clean.mask_mhz,
                             "The same by frequency, such as 1200:1210.5"));
}

}  // namespace

void add_search(CLI::App& app) {
  CLI::App& command = add_command(app, "search", "Find dispersed pulses in spectra or voltages",
                                  "burst.fil -o found --max-dm 1000 --min-snr 8");
  const auto arguments = std::make_shared<SearchArguments>();
  SearchOptions& options = arguments->search;
  add_inputs(command, arguments->input);
  command.add_option("-o,--output", options.path, "A folder for candidates.csv and the pictures")
      ->required()
      ->type_name("DIR");
  command.add_option("--max-dm", options.max_dm, "In pc/cm^3")->required()->type_name("DM");
  command.add_option("--min-snr", options.min_snr, "The threshold; at least 4")
      ->type_name("S")
      ->capture_default_str();
  add_seconds(command, "--max-width", options.max_width_s,
              "By default 64 ms, but from 32 to 2048 samples");
  add_count(command, "--max-delay", options.max_delay,
            "Halve the time resolution beyond a sweep of so many samples", 16, 1 << 16);
  add_seconds(command, "--from", options.from_s,
              "List only pulses from this time in the data, and read only what that needs");
  add_seconds(command, "--to", options.to_s, "And before this one");
  command.add_flag("--keep-interference", options.keep_interference,
                   "List even the events that do not look dispersed");
  command.add_flag("!--no-pictures", options.pictures, "Write only the list");
  add_resolution(command, arguments->resolution);
  add_run_options(command, arguments->run);
  command.option_defaults()->group("Cleaning");
  add_masks(command, arguments->clean);
  command
      .add_option("--mask-sigma", arguments->clean.mask_sigma,
                  "Mask channels that stay this unlike their neighbours; 0 for none")
      ->type_name("S")
      ->capture_default_str();
  add_seconds(command, "--baseline", arguments->clean.baseline_s, "The span of the running medians")
      ->capture_default_str();
  command.add_flag("!--no-zero-dm", arguments->clean.zero_dm, "Keep undispersed pulses");
  command.callback([arguments] { search(*arguments); });
}

void add_fold(CLI::App& app) {
  CLI::App& command =
      add_command(app, "fold", "Fold spectra, a time series or voltages at a pulsar's period",
                  "pulsar.fil -o profile.png --period 0.163712 --dm 112.4 --nbin 128");
  const auto arguments = std::make_shared<FoldArguments>();
  FoldOptions& options = arguments->fold;
  add_inputs(command, arguments->input);
  command
      .add_option("-o,--output", options.outputs,
                  "The profile as .png, .json or .csv, a folder for all three, or the "
                  "sub-integrations as .npy or .bf; it may be repeated")
      ->required()
      ->allow_extra_args(false)
      ->type_name("OUT");
  CLI::Option* period =
      add_seconds(command, "--period", options.period_s, "As the telescope sees it");
  command.add_option("--pdot", options.pdot, "Its rate of change")->type_name("S/S")->needs(period);
  command
      .add_option("--epoch", options.epoch,
                  "When it holds and the phase is 0, as UTC or an MJD; by default the first sample")
      ->type_name("TIME")
      ->needs(period);
  command.add_option("--polyco", options.polyco, "TEMPO's polycos, in place of those")
      ->type_name("FILE")
      ->excludes(period);
  command.add_option("--dm", options.dm, "In pc/cm^3; voltages are dedispersed coherently")
      ->type_name("DM");
  add_count(command, "--nbin", options.nbin, "By default up to 1024, each at least a sample wide",
            2, 1 << 16);
  add_seconds(command, "--subint", options.subint_s, "The length of a sub-integration")
      ->capture_default_str();
  command.add_flag("!--no-refine", options.refine, "Keep the period as it is given");
  add_resolution(command, arguments->resolution);
  add_run_options(command, arguments->run);
  command.option_defaults()->group("Cleaning");
  command.add_flag("--clean", arguments->cleans,
                   "Weigh channels alike, and leave out bad ones and padding");
  add_masks(command, arguments->clean);
  command.callback([arguments] { fold(*arguments); });
}

}  // namespace bifrost::command
