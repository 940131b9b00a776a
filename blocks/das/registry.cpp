#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <mutex>

namespace bifrost::das {
namespace {

struct Registered {
  std::mutex mutex;
  std::vector<Command> commands;
};

// Never destroyed: a plug-in's code may be gone before its commands would be.
Registered& registered() {
  static auto* const all = new Registered;
  return *all;
}

std::string table_cell(std::string_view text) {
  std::string cell;
  for (const char letter : text)
    cell += letter == '|' ? "\\|" : std::string(1, letter == '\n' ? ' ' : letter);
  return cell;
}

std::string gathered_text(const Command& command) {
  if (command.most_gathered == 0) return "";
  if (command.most_gathered > 1) return fmt::format("{} or more", command.least_gathered);
  return command.least_gathered == 0 ? "Optional" : "1";
}

}  // namespace

Registration::Registration(Command command) {
  if (command.name.empty() || !command.plan) detail::fail("a command needs a name and a plan");
  const std::lock_guard lock(registered().mutex);
  registered().commands.push_back(std::move(command));
  ++detail::other_registrations();
}

std::vector<Command> commands() {
  std::map<std::string, Command> by_name;
  const std::lock_guard lock(registered().mutex);
  for (const std::vector<Command>& table :
       {structural_commands(), pointwise_commands(), arranging_commands(), reducing_commands(),
        spectral_commands(), registered().commands}) {
    for (const Command& command : table) by_name.insert_or_assign(command.name, command);
  }
  std::vector<Command> all;
  all.reserve(by_name.size());
  for (auto& [name, command] : by_name) all.push_back(std::move(command));
  return all;
}

std::string advice_for_absent(std::string_view name) {
  constexpr std::string_view processing =
      " NONE data copy bounded_select convolve correlate sobel gaussian median_filter wiener "
      "dip_filter gradient "
      "running_mean sta_lta peak_to_peak count_peaks skewness kurtosis geometric_mean "
      "harmonic_mean velocity_map "
      "velocity_mask virtual_cmp macro ";
  constexpr std::string_view others = " kmeans keras thumbnail well_log stack rgb ";
  const std::string word = fmt::format(" {} ", name);
  const bool is_processing = processing.find(word) != std::string_view::npos;
  if (name.find(' ') != std::string_view::npos ||
      (!is_processing && others.find(word) == std::string_view::npos))
    return "";
  return fmt::format(
      "'{}' is one of distpy's commands for {}, which are not built in: supply it with "
      "@bifrost.das.command in Python, or with a bifrost::das::Registration in a plug-in "
      "(--plugin)",
      name, is_processing ? "further signal processing" : "learning and plotting");
}

std::string command_reference() {
  std::string page =
      "# Commands of fibre-sensing graphs\n\n"
      "`bifrost das --commands` writes this page. [Fibre sensing](das.md) says how graphs are run. "
      "Axis 0 is the\n"
      "loci and axis 1 is time; `x` is the main input, and `g` the first gathered one.\n\n"
      "| Command | Result | Arguments | Gathered | On a GPU |\n|---|---|---|---|---|\n";
  for (const Command& command : commands()) {
    std::vector<std::string> arguments;
    for (const auto& [name, value] : command.arguments)
      arguments.push_back(value.is_null() ? fmt::format("`{}`", name)
                                          : fmt::format("`{}={}`", name, value.to_json()));
    page += fmt::format("| `{}` | {} | {} | {} | {} |\n", table_cell(command.name),
                        table_cell(command.summary), table_cell(detail::join(arguments)),
                        gathered_text(command), command.runs_on_gpu ? "Yes" : "Through a copy");
  }
  return page;
}

}  // namespace bifrost::das
