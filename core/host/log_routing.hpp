#pragma once

#include <bifrost/core/host/log.hpp>
#include <string>
#include <utility>
#include <vector>

namespace bifrost::detail {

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

}  // namespace bifrost::detail
