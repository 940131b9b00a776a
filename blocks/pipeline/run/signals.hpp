#pragma once

#include <vector>

namespace bifrost::detail {

/// Catches signals while it lives. Several may watch the same ones.
class SignalWatch {
 public:
  explicit SignalWatch(std::vector<int> signals);
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  /// How many have arrived since it was made.
  unsigned count() const;

 private:
  std::vector<int> signals_;
  unsigned count_at_start_ = 0;
};

}  // namespace bifrost::detail
