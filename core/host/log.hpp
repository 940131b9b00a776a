#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace bifrost {

enum class Severity : std::uint8_t { notice, warning };

using LogHandler = std::function<void(Severity, std::string_view)>;

/// Redirects messages, and returns the previous handler. An empty one means standard error.
LogHandler set_log_handler(LogHandler handler);

void log(Severity severity, std::string_view message);

}  // namespace bifrost
