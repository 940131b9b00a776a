#pragma once

#include <bifrost/core/array/array.hpp>
#include <vector>

namespace bifrost {

/// The arrays that a function would make.
struct Results {
  std::vector<DType> dtypes;
  Shape shape;
  Space space = Space::system;
  int gpu = 0;

  std::vector<Array> allocate() const;
};

/// The axes that a reduction runs over.
struct Over {
  /// A negative one counts from the last. By default, all.
  std::optional<std::vector<int>> axes{};
  /// Leaves them in the result, with a length of 1.
  bool keepdims = false;
};

}  // namespace bifrost
