#pragma once

#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/core/ops/plan/form.hpp>

namespace bifrost::detail {

/// A box cut into equal tiles, with smaller ones at its far edges.
class Tiling {
 public:
  Tiling(const Box& box, const Shape& tile, const Shape& cut_distance);

  Index size() const { return counts_.product(); }
  /// Tiles are numbered in the order in which the source holds them.
  Box operator[](Index number) const;

 private:
  Box box_;
  Shape tile_;
  Shape counts_;
  Shape order_;
};

/// The largest tile of `extent` that `form` can produce within a core's cache, grain permitting.
Shape cached_tile(const Form& form, const Shape& extent);

/// Cuts `box` so that tiles fit in cache, keep `nthread` threads busy, and write to separate
/// cache lines of `out`.
Tiling parallel_tiling(const Form& form, const Box& box, const ArrayView& out, int nthread);

/// Shares tiles among the workers, except that a GPU's must all go into this thread's queue.
inline void run_tiles(const Form& form, Index ntile, FunctionRef<void(Index)> task,
                      WorkerPool& pool) {
  if (!form.on_gpu()) return pool.run(ntile, task);
  for (Index number = 0; number < ntile; ++number) task(number);
}

/// The part of `array`, which holds `whole`, that holds `part`.
inline ArrayView part_of(const ArrayView& array, const Box& whole, Box part) {
  for (int axis = 0; axis < array.rank(); ++axis) part.begin[axis] -= whole.begin[axis];
  return array.window(part);
}

}  // namespace bifrost::detail
