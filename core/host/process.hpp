#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace bifrost::detail {

/// Looks along PATH, unless `name` has a slash. Empty if there is no such program.
std::filesystem::path find_program(const std::string& name);

struct Finished {
  bool succeeded = false;
  std::string output;
};

enum class Collect : bool { output, output_and_errors };

/// Runs the program whose path is the first argument, with messages in plain English.
Finished run_program(const std::vector<std::string>& arguments, Collect collect = Collect::output);

}  // namespace bifrost::detail
