// What the subcommands share.

#include <bifrost/tools/cli/subcommands.hpp>

namespace bifrost::command {

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      const std::string& example) {
  return *app.add_subcommand(name, summary)->footer("Example:\n  bifrost " + name + " " + example);
}

void add_inputs(CLI::App& app, InputArguments& input) {
  app.add_option("files", input.files, "Input files; several must continue one another in time")
      ->required()
      ->type_name("FILE");
  const std::string usual_group = app.option_defaults()->get_group();
  app.option_defaults()->group("Input");
  ReadOptions& read = input.read;
  app.add_option("--sample-rate", read.sample_rate, "For files that do not state theirs")
      ->check(positive_number())
      ->type_name("HZ");
  app.add_option("--first-mhz", read.first_mhz, "Likewise: the centre of the first channel")
      ->check(finite_number())
      ->type_name("MHZ");
  app.add_option("--step-mhz", read.step_mhz,
                 "And the step to the next; negative for a lower sideband")
      ->check(finite_number())
      ->type_name("MHZ");
  app.add_option("--start-utc", read.start_utc, "And the time of the first sample")
      ->type_name("TIME");
  app.add_option("--select", input.selections,
                 "Keep a part of an axis, such as pol=0 or thread=2:4")
      ->type_name("AXIS=RANGE")
      ->allow_extra_args(false);
  app.add_option("--thread-axis", input.thread_axis,
                 "For VDIF: what its threads are; by default pol if there are two")
      ->check(CLI::IsMember({"pol", "freq"}));
  app.add_option("--order", read.order,
                 "For DADA: the axes from the slowest, such as TFP or TAFT256P")
      ->type_name("ORDER");
  app.add_option("--binary", read.binary,
                 "For bare samples: their type and axes, such as ci8,freq=64,pol=2")
      ->type_name("LAYOUT");
  if (app.get_name() != "info")
    add_seconds(app, "--follow", read.follow,
                "Read on as the last file grows, until it has not for so long");
  app.option_defaults()->group(usual_group);
}

void add_resolution(CLI::App& app, Resolution& resolution) {
  add_count(app, "--nfft", resolution.nfft, "For voltages: samples per transform");
  add_count(app, "--nint", resolution.nint, "For voltages: spectra per sum");
}

void add_run_options(CLI::App& app, RunArguments& run) {
  add_count(app, "--threads", run.nthread, "Worker threads; by default one per core", 1, 4096);
  app.add_option("--device", run.device, "Where to work; by default on a GPU if there is one")
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  add_count(app, "--gpu", run.gpu, "Work on this GPU, counted from 0", 0, 1023);
  add_size(app, "--memory-limit", run.memory_limit,
           "Refuse to start if buffers need more, such as 500M");
  app.add_flag("--no-fuse", run.no_fuse, "Give every block its own thread and ring");
  app.add_option(
         "--serve", run.serve,
         "Serve the page, the metrics and control there; a bare port is on loopback, and 0 is any")
      ->type_name("[HOST:]PORT");
  app.add_flag("--json", run.json, "Print the summary as JSON");
  run.name = app.get_name();
}

void add_subcommands(CLI::App& app) {
  for (const auto add :
       {add_info, add_convert, add_spectrometer, add_search, add_fold, add_das, add_simulate,
        add_capture, add_run, add_trigger, add_blocks, add_doctor, add_bench})
    add(app);
}

}  // namespace bifrost::command
