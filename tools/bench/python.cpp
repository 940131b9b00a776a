#include <unistd.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/process.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/bench/python.hpp>
#include <ranges>

namespace bifrost::bench {

std::string script(std::string_view file) {
  static const std::map<std::string_view, std::string_view> scripts{
#include <bench_scripts.inc>
  };
  return std::string(scripts.at(file));
}

std::optional<std::string> python_with(const std::string& module) {
  const char* path = std::getenv("PATH");
  const std::string folders = fmt::format("/usr/bin:{}", path == nullptr ? "" : path);
  for (const auto folder : std::views::split(folders, ':')) {
    std::string python = std::string(folder.begin(), folder.end()) + "/python3";
    if (python != "/python3" && access(python.c_str(), X_OK) == 0 &&
        detail::run_program({python, "-c", "import " + module}, detail::Collect::output_and_errors)
            .succeeded) {
      return python;
    }
  }
  return std::nullopt;
}

Measure scripted(const std::string& python, std::string_view file,
                 const std::vector<std::string>& arguments) {
  std::vector<std::string> command{python, "-c", script(file)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return [command, name = std::string(file)] {
    const auto rate = detail::parse_number(detail::run_program(command).output);
    if (!rate) detail::fail("the baseline {} failed", name);
    return *rate;
  };
}

}  // namespace bifrost::bench
