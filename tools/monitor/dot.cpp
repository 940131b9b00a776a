#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/pipeline_file.hpp>
#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/survey.hpp>

namespace bifrost::monitor {
namespace {

std::string graph_of_file(const command::FileArguments& arguments) {
  detail::PipelineFile file = command::open_pipeline_file(arguments);
  PipelineOptions options = file.options();
  options.mode = RunMode::check;
  Pipeline pipeline(options);
  file.build(pipeline);
  try {
    try {
      pipeline.run();
    } catch (const BlockError& error) {
      file.rethrow(error);
    }
  } catch (const Error& error) {
    detail::warn("the graph lacks shapes, because the check fails: {}", error.what());
  }
  return pipeline.dot_graph();
}

}  // namespace

void pipeline2dot(const command::FileArguments& arguments) {
  const bool is_number = arguments.path.find_first_not_of("0123456789") == std::string::npos;
  const Index pid = is_number ? detail::parse_integer(arguments.path).value_or(0) : 0;
  if (pid <= 0 || pid > 1 << 30) return fmt::print("{}", graph_of_file(arguments));
  if (!arguments.settings.empty() || !arguments.plugins.empty())
    throw command::UsageError("--set and --plugin are for a pipeline file");
  for (const Process& process : Survey({static_cast<int>(pid)}).look_once()) {
    for (const Report& report : process.reports) fmt::print("{}", report.status.to_dot());
  }
}

}  // namespace bifrost::monitor
