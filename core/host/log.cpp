#include <bifrost/core/host/log.hpp>
#include <bifrost/core/host/log_routing.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstdio>
#include <mutex>
#include <utility>

namespace bifrost {
namespace {

std::recursive_mutex log_mutex;
LogHandler log_handler;
std::string log_prefix;
thread_local detail::HeldMessages* holder = nullptr;

}  // namespace

detail::HeldMessages::HeldMessages() : outer_(std::exchange(holder, this)) {}
detail::HeldMessages::~HeldMessages() { holder = outer_; }

void detail::set_log_prefix(std::string prefix) {
  const std::lock_guard lock(log_mutex);
  log_prefix = std::move(prefix);
}

LogHandler set_log_handler(LogHandler handler) {
  const std::lock_guard lock(log_mutex);
  return std::exchange(log_handler, std::move(handler));
}

void log(Severity severity, std::string_view message) {
  if (holder != nullptr) {
    holder->messages.emplace_back(severity, message);
    return;
  }
  const std::lock_guard lock(log_mutex);
  if (log_handler) {
    log_handler(severity, log_prefix + std::string(message));
    return;
  }
  std::fprintf(stderr, "bifrost: %s: %s\n", severity == Severity::warning ? "warning" : "notice",
               detail::printable(log_prefix + std::string(message)).c_str());
}

}  // namespace bifrost
