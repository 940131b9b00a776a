#pragma once

#include <bifrost/tools/command/commands.hpp>

// One function for each monitor, with its arguments.
namespace bifrost::monitor {

struct WatchArguments {
  /// Empty for all.
  std::vector<int> pids{};
  bool once = false;
  bool json = false;
  double interval_s = 1;
  std::string sort = "order";
};
std::vector<std::string> sort_names();
void like_top(const WatchArguments& arguments);
void like_bmon(const WatchArguments& arguments);
void like_ps(const WatchArguments& arguments);
void like_pmap(const WatchArguments& arguments);

/// The path may be a process id.
void pipeline2dot(const command::FileArguments& arguments);

struct HostArguments {
  std::string root = "/";
  std::string device;
  std::vector<std::string> cores;
  bool dry_run = false;
  bool json = false;
};
void getirq(const HostArguments& arguments);
void setirq(const HostArguments& arguments);
void getsiblings(const HostArguments& arguments);

}  // namespace bifrost::monitor
