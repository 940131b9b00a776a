#pragma once

#include <bifrost/core/host/fail.hpp>
#include <vector>

namespace bifrost::detail {

/// Adds a thread to a list, or says why there can be no more.
template <class Thread, class Work>
Thread& start_thread(std::vector<Thread>& threads, Work work) {
  try {
    return threads.emplace_back(std::move(work));
  } catch (const std::system_error& error) {
    fail(
        "cannot start more than {} threads ({}): use fewer, or raise the limits on processes and "
        "memory",
        threads.size(), error.what());
  }
}

}  // namespace bifrost::detail
