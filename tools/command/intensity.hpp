#pragma once

#include <bifrost/tools/command/job.hpp>

namespace bifrost::command {

/// Starts a chain that gives the input's samples, on a GPU if the job can have one. Of several
/// polarisation products it keeps the total intensity. Throws if there are no samples.
BlockChainer read_intensity(Job& job, Input& input);

/// What an action throws of its options is wrong usage.
template <class Action>
auto as_usage(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace bifrost::command
