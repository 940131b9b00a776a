#pragma once

#include <bifrost/core/host/descriptor.hpp>
#include <cstdint>
#include <memory>

namespace bifrost::detail {

/// A mapping of an anonymous file, whose descriptor can be handed to another process.
class SharedMemory {
 public:
  enum class Access : bool { read, write };
  /// Twice means back to back, and needs a size that is a multiple of the page's.
  enum class Mapped : bool { once, twice };
  static constexpr std::int64_t huge_page = 2 << 20;

  SharedMemory() = default;
  /// Filled with zeros. Throws if it cannot be made.
  explicit SharedMemory(std::int64_t nbyte, Mapped mapped = Mapped::once);
  /// That of another process. Throws unless it is large enough, and can never shrink.
  SharedMemory(const Descriptor& file, std::int64_t nbyte, Access access,
               Mapped mapped = Mapped::once);

  /// Fixes its size, and what later mappings may do.
  void seal(Access access) const;

  std::byte* data() const { return memory_.get(); }
  const std::shared_ptr<std::byte>& memory() const { return memory_; }
  /// -1 for that of another process.
  int descriptor() const { return file_.get(); }

 private:
  Descriptor file_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace bifrost::detail
