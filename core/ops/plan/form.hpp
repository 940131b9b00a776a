#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

/// What a stage gives, and hints on how best to ask for it. Hints affect speed, never results.
struct Form {
  DType dtype;
  Shape shape;

  /// Cutting an axis at other than multiples of this repeats work.
  Shape grain;
  /// How far apart, in the original source, neighbouring cuts on each axis lie.
  Shape cut_distance;
  /// The axes from slowest to fastest, in the layout that is cheapest to produce.
  Shape order;
  /// Per element: the bytes that must be in cache at once, and the bytes touched in all.
  double footprint = 0;
  double work = 0;

  /// The frames that one gulp of the source amounts to.
  Index batch = 1;
  /// Whether the source can give any frames at no cost in memory or delay.
  bool seekable = false;

  /// Where the chain's source lies, and so where it works. `cuda` only if that is really a GPU.
  Space space = Space::system;

  static Form of_memory(DType dtype, const Shape& shape, Space space = Space::system);

  bool on_gpu() const { return space == Space::cuda; }

  /// -1 for an array.
  int frame_axis() const;
  Shape shape_with(Index nframe) const;
  double element_nbyte() const { return dtype.element_nbit() / 8.0; }

  /// Records that each cut on `axis` now spans `factor` of the former entries.
  void coarsen(int axis, Index factor);
};

}  // namespace bifrost::detail
