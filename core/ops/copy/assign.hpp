#pragma once

#include <bifrost/core/array/array.hpp>

// NumPy's ways of making one array from another. A change of type is made by `map`.
namespace bifrost {

/// Broadcasts and converts, between any spaces. A fraction is cut off, and complex values do not go
/// into a real array.
void assign(const ArrayView& to, const ArrayView& from);

/// A new array in the same space.
Array astype(const ArrayView& in, DType dtype);

Array ones(DType dtype, const Shape& shape, Space space = Space::system);

/// One length may be -1. The result shares the memory of a contiguous array, and copies any other.
Array reshape(const Array& in, Shape shape);

}  // namespace bifrost
