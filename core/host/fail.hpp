#pragma once

#include <fmt/format.h>

#include <bifrost/core/host/error.hpp>
#include <bifrost/core/host/log.hpp>
#include <string>
#include <string_view>
#include <system_error>

namespace bifrost::detail {

/// A message that quotes a huge input loses its middle.
[[noreturn]] void throw_error(std::string message);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> text, Args&&... args) {
  throw_error(fmt::format(text, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> text, Args&&... args) {
  log(Severity::warning, fmt::format(text, std::forward<Args>(args)...));
}

inline std::string system_message(int code) { return std::generic_category().message(code); }

/// Runs `action`, and puts `subject` in front of the message of any error.
template <class Action>
decltype(auto) concerning(std::string_view subject, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (dynamic_cast<const Cancelled*>(&error) != nullptr) throw;
    fail("{}: {}", subject, error.what());
  }
}

}  // namespace bifrost::detail
