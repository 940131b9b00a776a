#pragma once

#include <stdexcept>

namespace bifrost {

/// Every failure that the library reports. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by a wait, or by a pipeline, that was cancelled.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace bifrost
