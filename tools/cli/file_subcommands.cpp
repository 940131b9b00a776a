// The arguments of the subcommands that turn one file into another.

#include <bifrost/tools/cli/subcommands.hpp>

namespace bifrost::command {

void add_info(CLI::App& app) {
  CLI::App& command = add_command(app, "info", "Describe a file", "scan.0000.raw --json");
  const auto input = std::make_shared<InputArguments>();
  add_inputs(command, *input);
  const CLI::Option* json = command.add_flag("--json")->description("Print one JSON object");
  command.callback([input, json] { info(*input, json->count() > 0); });
}

void add_convert(CLI::App& app) {
  CLI::App& command =
      add_command(app, "convert", "Copy samples to another format, or draw them",
                  "burst.fil -o burst.npy --start-sample 1400 --nsample 1024 --channels 0:256");
  const auto arguments = std::make_shared<ConvertArguments>();
  add_inputs(command, arguments->input);
  command
      .add_option(
          "-o,--output", arguments->write.filename,
          "A .raw, .vdif, .dada, .bf, .fil, .tim, .fits, .h5, .wav, .npy, .bin or .png file")
      ->required()
      ->type_name("FILE");
  add_count(command, "--start-sample", arguments->start_sample, "The first sample to keep, from 0",
            0);
  add_count(command, "--nsample", arguments->nsample, "How many samples to keep");
  command
      .add_option("--channels", arguments->channels,
                  "The channels to keep, from 0; END is left out")
      ->type_name("FIRST:END");
  add_count(command, "--nbits", arguments->write.nbits,
            "Bits per stored component; every value must fit", 1, 64);
  command
      .add_option("--scale", arguments->write.scale,
                  "Multiply by this, then round and clip to what is stored")
      ->check(finite_number())
      ->type_name("FACTOR");
  command.add_flag("--compress", arguments->write.compress, "For .h5: use bitshuffle and LZ4");
  command.add_option("--out-order", arguments->write.order, "For .dada; by default TPF")
      ->transform(CLI::IsMember({"TFP", "TPF"}, CLI::ignore_case));
  add_run_options(command, arguments->run);
  command.callback([arguments] { convert(*arguments); });
}

void add_spectrometer(CLI::App& app) {
  CLI::App& command =
      add_command(app, "spectrometer", "Turn voltages into power spectra",
                  "scan.*.raw -o scan.fil --nfft 1048576,8,1024 --nint 51,128,3072");
  const auto arguments = std::make_shared<SpectrometerArguments>();
  add_inputs(command, arguments->input);
  command
      .add_option("-o,--output", arguments->outputs,
                  "A .fil, .fits, .h5, .npy or .png file. Several products go to NAME.0000.fil and "
                  "so on, unless "
                  "each has its own -o")
      ->required()
      ->allow_extra_args(false)
      ->type_name("FILE");
  const auto as_list = [](CLI::Option* option) {
    return option->delimiter(',')->allow_extra_args(false);
  };
  as_list(add_count(command, "--nfft", arguments->nfft,
                    "Samples per transform; a list makes several products"))
      ->required();
  as_list(add_count(command, "--nint", arguments->nint, "Spectra per sum; one, or one per product"))
      ->required();
  as_list(add_count(
      command, "--taps", arguments->taps,
      "Make it a polyphase filter bank of so many taps; by default 1, a plain transform", 1, 1024));
  as_list(command.add_option("--pol", arguments->pol, "The products to keep; by default I"))
      ->transform(CLI::IsMember({"I", "IQUV", "coherence"}, CLI::ignore_case));
  add_run_options(command, arguments->run);
  command.callback([arguments] { spectrometer(*arguments); });
}

void add_das(CLI::App& app) {
  CLI::App& command = add_command(app, "das", "Run one of distpy's graphs over fibre-sensing data",
                                  "system.json --follow 600");
  const auto arguments = std::make_shared<DasArguments>();
  command.add_option("system", arguments->system, "distpy's system configuration")
      ->type_name("SYSTEM.json");
  command.add_flag("--distpy-compat", arguments->options.distpy_compat,
                   "Give distpy's band level and down_wave, in place of the right ones");
  add_seconds(command, "--follow", arguments->options.follow,
              "Wait for new files, until none has come for so long");
  command.add_flag("--double", arguments->options.double_precision,
                   "Work in double precision throughout");
  add_plugins(command, arguments->plugins, "commands");
  command.add_flag("--check", arguments->checks, "Only check the graph against the input");
  command.add_flag("--commands", arguments->lists_commands, "Print the reference of the commands");
  add_run_options(command, arguments->run);
  command.callback([arguments] { run_das(*arguments); });
}

}  // namespace bifrost::command
