#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/array/gap.hpp>
#include <bifrost/python/bindings/values.hpp>

namespace bifrost::python {

/// Rows of bytes that stay allocated while Python holds this: an allocation, a span or a gulp.
struct Region {
  std::shared_ptr<void> owner{};
  std::byte* data = nullptr;
  Space space = Space::system;
  bool writable = true;
  /// In each row.
  Index size = 0;
  Index nrow = 1;
  Index stride = 0;
  /// From the start of the sequence, and what was lost just before that.
  Index offset = 0;
  Index skipped = 0;
  std::vector<Gap> gaps{};
  /// By which its reader knows it.
  Index id = 0;

  /// Only the rows of a ring have a stride.
  bool is_span() const { return stride != 0; }
};

void bind_memory(nb::module_& module);

}  // namespace bifrost::python
