#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/pipeline_file.hpp>
#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/survey.hpp>

namespace bifrost::monitor {
namespace {

std::string graph_of_file(const command::FileArguments& arguments) {
  command::FileJobs jobs(arguments, {}, RunMode::check);
  try {
    jobs.run();
  } catch (const Error& error) {
    detail::warn("the graph lacks shapes, because the check fails: {}", error.what());
  }
  const std::vector<PipelineStatus> statuses = jobs.statuses();
  return statuses.size() == 1 ? statuses.front().to_dot()
         : statuses.empty()   ? ""
                              : job_to_dot(statuses);
}

}  // namespace

void pipeline2dot(const command::FileArguments& arguments) {
  const bool is_number = arguments.path.find_first_not_of("0123456789") == std::string::npos;
  const Index pid = is_number ? detail::parse_integer(arguments.path).value_or(0) : 0;
  if (pid <= 0 || pid > 1 << 30) return fmt::print("{}", graph_of_file(arguments));
  if (!arguments.settings.empty() || !arguments.plugins.empty() || arguments.nrank > 0)
    throw command::UsageError("--set, --plugin and --ranks are for a pipeline file");
  std::vector<PipelineStatus> ranks;
  for (const Process& process : Survey({static_cast<int>(pid)}).look_once()) {
    for (const Report& report : process.reports) {
      report.status.rank.count > 0 ? ranks.push_back(report.status)
                                   : fmt::print("{}", report.status.to_dot());
    }
  }
  if (!ranks.empty()) fmt::print("{}", job_to_dot(ranks));
}

}  // namespace bifrost::monitor
