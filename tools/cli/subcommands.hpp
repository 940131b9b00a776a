#pragma once

#include <bifrost/tools/cli/options.hpp>

namespace bifrost::command {

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      const std::string& example);
void add_inputs(CLI::App& app, InputArguments& input);
void add_resolution(CLI::App& app, Resolution& resolution);
void add_run_options(CLI::App& app, RunArguments& run);

void add_info(CLI::App& app);
void add_convert(CLI::App& app);
void add_spectrometer(CLI::App& app);
void add_search(CLI::App& app);
void add_fold(CLI::App& app);
void add_das(CLI::App& app);
void add_simulate(CLI::App& app);
void add_capture(CLI::App& app);
void add_run(CLI::App& app);
void add_trigger(CLI::App& app);
void add_blocks(CLI::App& app);
void add_doctor(CLI::App& app);
void add_bench(CLI::App& app);

}  // namespace bifrost::command
