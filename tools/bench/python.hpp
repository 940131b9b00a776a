#pragma once

#include <bifrost/tools/bench/harness.hpp>

namespace bifrost::bench {

/// The text of one of this folder's scripts, which travel inside the command.
std::string script(std::string_view file);

/// The first Python that has the module: the distribution's, or one on PATH.
std::optional<std::string> python_with(const std::string& module);

/// A script that prints its rate.
Measure scripted(const std::string& python, std::string_view file,
                 const std::vector<std::string>& arguments);

}  // namespace bifrost::bench
