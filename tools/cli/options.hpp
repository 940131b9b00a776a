#pragma once

#include <CLI/CLI.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/commands.hpp>

// What the command lines of all programs share.
namespace bifrost::command {

void add_subcommands(CLI::App& app);
/// Sets up the monitor that `app` is named after. Returns false if there is none.
bool add_monitor(CLI::App& app);

// CLI11 would read 010 as octal, and let 1e30 wrap around.
inline CLI::Validator whole_number(Index least, Index most = Index{1} << 60) {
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

inline CLI::Validator positive_number() {
  const auto check = [](const std::string& text) {
    return detail::parse_number(text).value_or(0) > 0 ? ""
                                                      : "'" + text + "' is not a positive number";
  };
  return {check, ""};
}

inline CLI::Validator finite_number() {
  const auto check = [](const std::string& text) {
    return detail::parse_number(text) ? "" : "'" + text + "' is not a number";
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

CLI::Option* add_seconds(CLI::App& app, const std::string& name, auto& seconds,
                         const std::string& meaning) {
  return app.add_option(name, seconds, meaning)->check(positive_number())->type_name("SECONDS");
}

inline CLI::Option* add_size(CLI::App& app, const std::string& name, Index& nbyte,
                             const std::string& meaning) {
  return app.add_option(name, nbyte, meaning)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
}

inline void add_plugins(CLI::App& app, std::vector<std::string>& plugins, const std::string& what) {
  app.add_option("--plugin", plugins, "Load " + what + " from a shared library")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

inline void add_settings(CLI::App& app, FileArguments& file) {
  app.add_option("--set", file.settings, "Give a variable of the file a value")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  add_count(app, "--ranks", file.nrank, "Be so many ranks of a job, in this one process", 1, 256);
  add_plugins(app, file.plugins, "blocks");
}

}  // namespace bifrost::command
