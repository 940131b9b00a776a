#include <unistd.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/memory_budget.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {

MemoryBudget::MemoryBudget(std::int64_t limit_nbyte)
    : limit_(limit_nbyte > 0 ? limit_nbyte : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
      used_(std::make_shared<std::atomic<std::int64_t>>(0)) {
  if (limit_nbyte < 0) detail::fail("the memory limit is {}, but cannot be negative", limit_nbyte);
}

std::shared_ptr<void> MemoryBudget::claim(std::int64_t nbyte, std::string_view purpose) const {
  std::int64_t before = *used_;
  do {
    if (nbyte > limit_ - before) {
      detail::fail("{} needs {}, but the memory limit is {} and {} are in use", purpose,
                   detail::format_bytes(nbyte), detail::format_bytes(limit_),
                   detail::format_bytes(before));
    }
  } while (!used_->compare_exchange_weak(before, before + nbyte));
  return {nullptr, [used = used_, nbyte](void*) { *used -= nbyte; }};
}

}  // namespace bifrost
