#include <bifrost/tools/cli/options.hpp>
#include <csignal>
#include <cstdio>

namespace bifrost::command {
namespace {

constexpr int failure = 1;
constexpr int wrong_usage = 2;

// A message may quote a line of code, indented, below itself.
std::string shown(std::string_view message) {
  const std::size_t end = message.find("\n    ");
  return detail::printable(message.substr(0, end)) +
         (end == std::string_view::npos ? "" : "\n" + detail::printable(message.substr(end + 1)));
}

int report(const CLI::App& app, const std::string& message, int exit_code) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s: error: %s\n", app.get_name().c_str(), shown(message).c_str());
  if (exit_code == wrong_usage) std::fputs("Use --help to see the arguments.\n", stderr);
  return exit_code;
}

void set_up_command(CLI::App& app, int argc, char** argv) {
  app.name("bifrost");
  app.description("Real-time stream processing for radio telescopes");
  app.require_subcommand(0, 1);
  app.footer(
      "Each subcommand has its own --help, and so do the monitors: like_top, like_bmon, like_ps,\n"
      "like_pmap, pipeline2dot, getirq, setirq and getsiblings.");
  add_subcommands(app);
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == argv[1]; };
  if (argc > 1 && argv[1][0] != '-' && std::as_const(app).get_subcommands(is_named).empty()) {
    throw UsageError("there is no subcommand '" + std::string(argv[1]) + "'");
  }
}

// The monitors are links to this program.
int parse_and_run(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", "bifrost " BIFROST_VERSION);
  const bool is_monitor = add_monitor(app);
  if (!is_monitor) set_up_command(app, argc, argv);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  if (!is_monitor && app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return wrong_usage;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return report(app, "cannot write to standard output", failure);
  return 0;
}

}  // namespace
}  // namespace bifrost::command

int main(int argc, char** argv) {
  using namespace bifrost::command;
  // A file that passes the size limit is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  CLI::App app("", argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "");
  try {
    return parse_and_run(app, argc, argv);
  } catch (const CLI::ParseError& error) {
    return report(app, error.what(), wrong_usage);
  } catch (const UsageError& error) {
    return report(app, error.what(), wrong_usage);
  } catch (const bifrost::BlockError& error) {
    return report(app, error.block() + ": " + error.cause(), failure);
  } catch (const std::bad_alloc&) {
    return report(app, "out of memory", failure);
  } catch (const std::exception& error) {
    return report(app, error.what(), failure);
  }
}
