#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/rings/storage.hpp>

namespace bifrost::detail {

/// Stands in for the spans of a ring on a GPU, for a writer that works on the host.
class HostStage {
 public:
  /// Like a ring, it hands out again what the last upload left.
  Rows reserve(Index nringlet, Index nbyte);
  void upload(Rows span, Index nbyte);

  std::shared_ptr<void> memory() const { return std::make_shared<Array>(rows_); }

 private:
  Array rows_;
};

}  // namespace bifrost::detail
