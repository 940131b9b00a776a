#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/command/job.hpp>

namespace bifrost::command {

void run_das(const DasArguments& arguments) {
  for (const std::string& plugin : arguments.plugins) load_plugin(plugin);
  if (arguments.lists_commands) return fmt::print("{}", das::command_reference());
  if (arguments.system.empty())
    throw UsageError("give a system configuration, such as system.json");
  Job job(arguments.run);
  das::Options options = arguments.options;
  options.use_gpu = job.claim_gpu();
  const das::Run run(job.pipeline(), arguments.system, options);
  if (arguments.checks || run.only_documents()) {
    return fmt::print("{}\n",
                      arguments.run.json ? R"({"checked": true})" : "The graph is in order");
  }
  const double seconds =
      job.run_timed([&] { return fmt::format("{} chunks done", run.report().nprocessed); });

  const das::Report report = run.report();
  if (!arguments.run.json) {
    fmt::print("Processed {} chunk{} in {:.2f} s", report.nprocessed,
               report.nprocessed == 1 ? "" : "s", seconds);
    if (job.pipeline().status().stopped) fmt::print(" before it was stopped");
    fmt::print("{}\n", report.nskipped > 0
                           ? fmt::format(", and skipped {} that had been", report.nskipped)
                           : "");
  }
  job.print_summary(
      seconds,
      {{"processed", report.nprocessed},
       {"skipped", report.nskipped},
       {"failures", Value::List(report.failures.begin(), report.failures.end())},
       {"conventions", Value::List(report.conventions.begin(), report.conventions.end())}});
  if (const std::size_t count = report.failures.size(); count > 0)
    detail::fail("{} could not be processed, such as {}",
                 count == 1 ? "a chunk" : fmt::format("{} chunks", count), report.failures[0]);
}

}  // namespace bifrost::command
