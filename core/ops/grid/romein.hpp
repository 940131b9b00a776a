#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost {

/// Adds each value times the conjugate of its kernel to the grid, where that lies: kernel[v, u]
/// goes to grid[y + v, x + u]. Cells off the grid are dropped.
///
/// values is complex [..., nvis]; positions is integer [2 or 3, ..., nvis], as x and y; kernels is
/// [..., nvis, s, s]; and grid is cf32 or cf64 [..., ny, nx].
void romein(const ArrayView& values, const ArrayView& positions, const ArrayView& kernels,
            const ArrayView& grid);

}  // namespace bifrost
