#pragma once

#include <bifrost/tools/monitor/monitors.hpp>
#include <bifrost/tools/monitor/survey.hpp>
#include <functional>

namespace bifrost::monitor {

struct Screen {
  std::function<Lines(const std::vector<Process>&, int width)> draw;
  std::function<void(const std::vector<Process>&)> print_json;
  /// For the last line.
  std::function<std::string()> keys{};
  std::function<void(int key)> on_key{};
};

/// Shows it until the user quits, or prints it once if the arguments or the lack of a terminal say
/// so.
void show(const Screen& screen, const WatchArguments& arguments);

}  // namespace bifrost::monitor
