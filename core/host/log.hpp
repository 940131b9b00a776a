#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace bifrost {

enum class Severity : std::uint8_t { notice, warning };

using LogHandler = std::function<void(Severity, std::string_view)>;

/// Redirects messages, and returns the previous handler. An empty one means standard error.
LogHandler set_log_handler(LogHandler handler);

void log(Severity severity, std::string_view message);

namespace detail {

/// Goes before every later message, for a process whose output is mixed with that of others.
void set_log_prefix(std::string prefix);

/// While it lives, it takes the messages of this thread.
class HeldMessages {
 public:
  HeldMessages();
  ~HeldMessages();
  HeldMessages(const HeldMessages&) = delete;
  HeldMessages& operator=(const HeldMessages&) = delete;

  std::vector<std::pair<Severity, std::string>> messages;

 private:
  HeldMessages* outer_;
};

}  // namespace detail

}  // namespace bifrost
