#include <bifrost/tools/cli/options.hpp>
#include <bifrost/tools/monitor/monitors.hpp>

namespace bifrost::command {
namespace {

using namespace monitor;

void describe(CLI::App& app, const std::string& summary, const std::string& example,
              const std::string& notes = "") {
  app.description(summary);
  app.footer(notes + "Example:\n  " + app.get_name() + " " + example);
}

std::shared_ptr<WatchArguments> add_watching(CLI::App& app, void (*show)(const WatchArguments&),
                                             bool is_live) {
  const auto arguments = std::make_shared<WatchArguments>();
  add_count(app, "pids", arguments->pids, "Only these processes", 1, 1 << 30)->type_name("PID");
  app.add_flag("--once", arguments->once,
               is_live ? "Print one screen as text, as it does without a terminal"
                       : "It always prints once");
  app.add_flag("--json", arguments->json, "Print once, as JSON");
  if (is_live)
    add_seconds(app, "-d,--interval", arguments->interval_s, "Between screens")
        ->capture_default_str();
  app.callback([arguments, show] { show(*arguments); });
  return arguments;
}

void add_like_top(CLI::App& app) {
  describe(app, "Show which block is slow, and whether data are being lost", "4711 --sort load",
           "Keys: the first letter of an order sorts by it, and again reverses it (x for "
           "lost);\narrows scroll; q quits.\n\n");
  const auto arguments = add_watching(app, like_top, true);
  app.add_option("--sort", arguments->sort, "The order of the blocks")
      ->check(CLI::IsMember(sort_names()))
      ->capture_default_str();
}

void add_like_bmon(CLI::App& app) {
  describe(app, "Show the rates and losses of packets", "--once");
  add_watching(app, like_bmon, true);
}

void add_like_ps(CLI::App& app) {
  describe(app, "List the running pipelines, with their blocks and rings", "--json");
  add_watching(app, like_ps, false);
}

void add_like_pmap(CLI::App& app) {
  describe(app, "Show where the memory of a pipeline lies", "4711");
  add_watching(app, like_pmap, false);
}

void add_pipeline2dot(CLI::App& app) {
  describe(app, "Print a pipeline's graph for Graphviz", "4711 | dot -Tpng -o pipeline.png");
  const auto file = std::make_shared<FileArguments>();
  app.add_option("pipeline", file->path, "A running process, or a pipeline file")
      ->required()
      ->type_name("PID|FILE");
  add_settings(app, *file);
  app.callback([file] { pipeline2dot(*file); });
}

std::shared_ptr<HostArguments> add_host(CLI::App& app, void (*act)(const HostArguments&)) {
  const auto arguments = std::make_shared<HostArguments>();
  app.add_option("--root", arguments->root, "Use the proc and sys in this folder, not the host's")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  app.add_flag("--json", arguments->json, "Print JSON");
  app.callback([arguments, act] { act(*arguments); });
  return arguments;
}

void add_getirq(CLI::App& app) {
  describe(app, "Show which cores take the interrupts of a network interface", "eth0");
  app.add_option("device", add_host(app, getirq)->device,
                 "Or one interrupt's number; by default all")
      ->type_name("INTERFACE");
}

void add_setirq(CLI::App& app) {
  describe(app, "Deal the interrupts of a network interface out to cores", "eth0 2-5 8 --dry-run");
  const auto arguments = add_host(app, setirq);
  app.add_option("device", arguments->device, "Or one interrupt's number")
      ->required()
      ->type_name("INTERFACE");
  app.add_option("cores", arguments->cores,
                 "Such as 2 3 or 2-5,8; or local, for those nearest to the device")
      ->required()
      ->type_name("CORES");
  app.add_flag("-n,--dry-run", arguments->dry_run, "Only show what would change");
}

void add_getsiblings(CLI::App& app) {
  describe(app, "Show which cores are threads of one physical core, and which share a cache",
           "2 3");
  app.add_option("cores", add_host(app, getsiblings)->cores, "Such as 2 3 or 2-5,8; by default all")
      ->type_name("CORES");
}

}  // namespace

bool add_monitor(CLI::App& app) {
  const std::map<std::string, void (*)(CLI::App&)> monitors{
      {"like_top", add_like_top},   {"like_bmon", add_like_bmon},       {"like_ps", add_like_ps},
      {"like_pmap", add_like_pmap}, {"pipeline2dot", add_pipeline2dot}, {"getirq", add_getirq},
      {"setirq", add_setirq},       {"getsiblings", add_getsiblings}};
  const auto found = monitors.find(app.get_name());
  if (found != monitors.end()) found->second(app);
  return found != monitors.end();
}

}  // namespace bifrost::command
