#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

namespace bifrost {

/// A cap on memory that several rings and buffers share.
class MemoryBudget {
 public:
  /// 0 means the host's physical memory.
  explicit MemoryBudget(std::int64_t limit_nbyte = 0);

  std::int64_t limit() const { return limit_; }
  std::int64_t used() const { return *used_; }

  /// Counts `nbyte` until the last copy of the result is gone. Throws if they do not fit.
  std::shared_ptr<void> claim(std::int64_t nbyte, std::string_view purpose) const;

 private:
  std::int64_t limit_;
  std::shared_ptr<std::atomic<std::int64_t>> used_;
};

}  // namespace bifrost
