// The arguments of the subcommands about pipelines and this host.

#include <bifrost/tools/cli/subcommands.hpp>

namespace bifrost::command {

void add_run(CLI::App& app) {
  CLI::App& command = add_command(app, "run", "Run a pipeline from a YAML file",
                                  "spectrometer.yaml --set input=scan.raw --set nfft=4096 --check");
  const auto arguments = std::make_shared<RunFileArguments>();
  command.add_option("pipeline", arguments->file.path, "The file")->required()->type_name("FILE");
  add_settings(command, arguments->file);
  CLI::Option* check =
      command.add_flag("--check", arguments->check,
                       "Print each ring's header and the memory needed, and do not run");
  command
      .add_flag("--listen", arguments->listen,
                "With that, let live sources wait for data that give them a header")
      ->needs(check);
  add_run_options(command, arguments->run);
  command.callback([arguments] { run_file(*arguments); });
}

void add_blocks(CLI::App& app) {
  CLI::App& command =
      add_command(app, "blocks", "List the blocks and views, with their parameters", "fft detect");
  const auto arguments = std::make_shared<BlocksArguments>();
  command.add_option("names", arguments->names, "Show only these")->type_name("NAME");
  CLI::Option* json = command.add_flag("--json", arguments->json, "Print JSON");
  command.add_flag("--markdown", arguments->markdown, "Print the reference page")->excludes(json);
  add_plugins(command, arguments->plugins, "blocks");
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
      ->check(CLI::IsMember(bench_groups()));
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
  command.add_option("--part", arguments->part)->group("");
  command.callback([arguments] { bench(*arguments); });
}

}  // namespace bifrost::command
