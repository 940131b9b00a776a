#include <CLI/CLI.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/commands.hpp>
#include <csignal>
#include <cstdio>

namespace bifrost::command {
namespace {

constexpr int failure = 1;
constexpr int wrong_usage = 2;

// CLI11 would read 010 as octal, and let 1e30 wrap around.
CLI::Validator whole_number(Index least, Index most = Index{1} << 60) {
  const auto check = [least, most](std::string& text) {
    const auto value = detail::parse_integer(text);
    if (!value || *value < least || *value > most) {
      return "'" + text + "' is not a whole number from " + std::to_string(least) +
             (most < Index{1} << 60 ? " to " + std::to_string(most) : " up");
    }
    text = std::to_string(*value);
    return std::string();
  };
  return {check, ""};
}

CLI::Validator positive_number() {
  const auto check = [](const std::string& text) {
    return detail::parse_number(text).value_or(0) > 0 ? ""
                                                      : "'" + text + "' is not a positive number";
  };
  return {check, ""};
}

template <class Number>
CLI::Option* add_count(CLI::App& app, const std::string& name, Number& number,
                       const std::string& meaning, Index least = 1, Index most = Index{1} << 60) {
  return app.add_option(name, number, meaning)
      ->transform(whole_number(least, most))
      ->type_name("N");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      const std::string& example) {
  return *app.add_subcommand(name, summary)->footer("Example:\n  bifrost " + name + " " + example);
}

void add_inputs(CLI::App& app, InputArguments& input) {
  app.add_option("files", input.files, "Input files; several must continue one another in time")
      ->required()
      ->type_name("FILE");
  app.add_option("--sample-rate", input.sample_rate, "For files that do not state theirs")
      ->check(positive_number())
      ->type_name("HZ");
}

void add_run_options(CLI::App& app, RunArguments& run) {
  add_count(app, "--threads", run.nthread, "Worker threads; by default one per core", 1, 4096);
  app.add_option("--device", run.device, "Where to work; by default on a GPU if there is one")
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  add_count(app, "--gpu", run.gpu, "Work on this GPU, counted from 0", 0, 1023);
  app.add_option("--memory-limit", run.memory_limit,
                 "Refuse to start if buffers need more, such as 500M")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  app.add_flag("--no-fuse", run.no_fuse, "Give every block its own thread and ring");
  app.add_flag("--json", run.json, "Print the summary as JSON");
}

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
      .add_option("-o,--output", arguments->output, "A .raw, .fil, .tim, .wav, .npy or .png file")
      ->required()
      ->type_name("FILE");
  add_count(command, "--start-sample", arguments->start_sample, "The first sample to keep, from 0",
            0);
  add_count(command, "--nsample", arguments->nsample, "How many samples to keep");
  command
      .add_option("--channels", arguments->channels,
                  "The channels to keep, from 0; END is left out")
      ->type_name("FIRST:END");
  add_count(command, "--nbits", arguments->nbits, "Bits per stored component; every value must fit",
            1, 64);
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
      .add_option(
          "-o,--output", arguments->outputs,
          "A .fil, .npy or .png file. Several products go to NAME.0000.fil and so on, unless "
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
  as_list(command.add_option("--pol", arguments->pol, "The products to keep; by default I"))
      ->transform(CLI::IsMember({"I", "IQUV", "coherence"}, CLI::ignore_case));
  add_run_options(command, arguments->run);
  command.callback([arguments] { spectrometer(*arguments); });
}

void add_simulate(CLI::App& app) {
  CLI::App& command =
      add_command(app, "simulate", "Record a made-up sky: noise, tones, pulses and pulsars",
                  "-o sky.raw --duration 2 --tone 1402.3:0.05 --pulse 0.5:1000:0.004:2");
  const auto arguments = std::make_shared<SimulateArguments>();
  SimulateOptions& sky = arguments->sky;
  command
      .add_option("-o,--output", arguments->output,
                  "Voltages as .raw or .npy, or powers as .fil, .tim or .png")
      ->required()
      ->type_name("FILE");
  add_count(command, "--nchan", sky.nchan, "Channels")->capture_default_str();
  add_count(command, "--npol", sky.npol, "Polarisations", 1, 2)->capture_default_str();
  command.add_option("--centre", sky.centre_mhz, "The middle of the band")
      ->type_name("MHZ")
      ->capture_default_str();
  command.add_option("--bandwidth", sky.bandwidth_mhz, "Negative for a descending band")
      ->type_name("MHZ")
      ->capture_default_str();
  command.add_option("--duration", sky.duration_s, "Rounded up to whole blocks or samples")
      ->check(positive_number())
      ->type_name("SECONDS")
      ->capture_default_str();
  command.add_option("--start", sky.start_utc, "The time of the first sample")
      ->type_name("UTC")
      ->capture_default_str();
  add_count(command, "--nbits", arguments->nbits,
            "2, 4, 8 (default) or 16 for voltages; 8, 16 or 32 (default) for powers", 1, 32);
  add_count(command, "--block-samples", sky.frame_nsample,
            "Voltages: samples per channel in a block")
      ->capture_default_str();
  add_count(command, "--blocks-per-file", arguments->blocks_per_file,
            "Voltages: write NAME.0000.raw and so on");
  command
      .add_option("--tsamp", arguments->tsamp_s,
                  "Powers: the sample time, rounded to whole voltage samples")
      ->check(positive_number())
      ->type_name("SECONDS")
      ->capture_default_str();
  command
      .add_option("--tone", arguments->tones,
                  "A tone; its power is relative to one channel's noise")
      ->type_name("MHZ[:POWER]");
  command
      .add_option("--pulse", arguments->pulses,
                  "A burst; TIME is at the highest channel, in seconds like WIDTH")
      ->type_name("TIME:DM[:WIDTH[:POWER]]");
  command.add_option("--pulsar", arguments->pulsars, "Pulses, the first of them half a period in")
      ->type_name("PERIOD:DM[:WIDTH[:POWER]]");
  add_count(command, "--seed", sky.seed, "The same seed gives the same samples", 0)
      ->capture_default_str();
  add_run_options(command, arguments->run);
  command.callback([arguments] { simulate(*arguments); });
}

void add_blocks(CLI::App& app) {
  CLI::App& command =
      add_command(app, "blocks", "List the blocks and views, with their parameters", "fft detect");
  const auto arguments = std::make_shared<BlocksArguments>();
  command.add_option("names", arguments->names, "Show only these")->type_name("NAME");
  CLI::Option* json = command.add_flag("--json", arguments->json, "Print JSON");
  command.add_flag("--markdown", arguments->markdown, "Print the reference page")->excludes(json);
  command.callback([arguments] { blocks(*arguments); });
}

void add_doctor(CLI::App& app) {
  CLI::App& command =
      add_command(app, "doctor", "Check this host, and its GPUs against its CPU", "--json");
  const auto arguments = std::make_shared<DoctorArguments>();
  command.add_flag("--clear-cache", arguments->clear_cache,
                   "First remove the compiled kernels from disk");
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { doctor(*arguments); });
}

void add_bench(CLI::App& app) {
  CLI::App& command =
      add_command(app, "bench", "Measure this host against baselines", "--only rings --rounds 9");
  const auto arguments = std::make_shared<BenchArguments>();
  command.add_option("--only", arguments->only, "Run only these groups")
      ->delimiter(',')
      ->check(CLI::IsMember({"spectrometer", "sizes", "gnuradio", "rings", "map", "gpu"}));
  add_count(command, "--threads", arguments->nthread, "For both sides; by default one per core", 1,
            4096);
  add_count(command, "--rounds", arguments->rounds, "The median of this many ratios is given", 1,
            1000)
      ->capture_default_str();
  add_count(command, "--blocks", arguments->nblock,
            "The length of the test file, in blocks of 128 MiB", 2, 1024)
      ->capture_default_str();
  add_count(command, "--gpu-mib", arguments->gpu_mib, "The size of the arrays on a GPU, in MiB", 1,
            16384)
      ->capture_default_str();
  command
      .add_option("--folder", arguments->folder,
                  "For the test files; by default the temporary folder")
      ->type_name("DIR");
  command.add_flag("--json", arguments->json, "Print JSON");
  command.callback([arguments] { bench(*arguments); });
}

int report(const std::string& message, int exit_code) {
  std::fprintf(stderr, "bifrost: error: %s\n", detail::printable(message).c_str());
  if (exit_code == wrong_usage) std::fputs("Use --help to see the arguments.\n", stderr);
  return exit_code;
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Real-time stream processing for radio telescopes", "bifrost");
  app.set_version_flag("--version", "bifrost " BIFROST_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Each subcommand has its own --help.");
  for (const auto add :
       {add_info, add_convert, add_spectrometer, add_simulate, add_blocks, add_doctor, add_bench})
    add(app);
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == argv[1]; };
  if (argc > 1 && argv[1][0] != '-' && std::as_const(app).get_subcommands(is_named).empty()) {
    throw UsageError("there is no subcommand '" + std::string(argv[1]) + "'");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return wrong_usage;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return report("cannot write to standard output", failure);
  return 0;
}

}  // namespace
}  // namespace bifrost::command

int main(int argc, char** argv) {
  using namespace bifrost::command;
  // A file that passes the size limit is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return parse_and_run(argc, argv);
  } catch (const CLI::ParseError& error) {
    return report(error.what(), wrong_usage);
  } catch (const UsageError& error) {
    return report(error.what(), wrong_usage);
  } catch (const bifrost::BlockError& error) {
    return report(error.block() + ": " + error.cause(), failure);
  } catch (const std::exception& error) {
    return report(error.what(), failure);
  }
}
